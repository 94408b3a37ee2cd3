"""Made-up files in SMD's form, and seeded KBs of its three kinds."""

import json
import random

DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
SKIES = ["snow", "rain", "hail", "foggy", "windy", "dry"]
TRAFFIC = ["no traffic", "moderate traffic", "heavy traffic"]
PLACES = {"Fenwick": "bakery", "Larkspur": "bakery", "Ombra": "bakery", "Quillon": "pharmacy", "Tessel": "pharmacy"}


def places(chance):
    return [
        {
            "poi": name,
            "poi_type": kind,
            "distance": f"{chance.choice([2, 3, 4, 10])} miles",
            "traffic_info": chance.choice(TRAFFIC),
            "address": f"{chance.randrange(100, 999)} Kiln St",
        }
        for name, kind in PLACES.items()
    ]


def events(chance):
    names = chance.choices(["dinner", "meeting", "rehearsal"], k=5)
    return [
        {"event": name, "date": day, "time": f"{chance.randrange(1, 9)}pm", "party": "-", "room": "-", "agenda": "-"}
        for name, day in zip(names, chance.sample(DAYS, 5), strict=True)
    ]


def forecasts(chance):
    def forecast():
        return f"{chance.choice(SKIES)}, low of {chance.choice([20, 30, 40])}F, high of {chance.choice([50, 60, 70])}F"

    today = chance.choice(DAYS)
    return [{"location": town, "today": today} | {day: forecast() for day in DAYS} for town in ("elmwick", "ostley")]


KBS = {"navigate": places, "schedule": events, "weather": forecasts}


def talks(domain, items):
    """True dialogues about these items."""
    first = items[0]
    if domain == "navigate":
        bakeries = [item for item in items if item["poi_type"] == "bakery"]
        near = min(bakeries, key=lambda item: int(item["distance"].split()[0]))
        quiet = min(bakeries, key=lambda item: TRAFFIC.index(item["traffic_info"]))
        yield "Find the nearest bakery", f"{near['poi']} is {near['distance']} away."
        yield "Which bakery has the least traffic?", f"Go to {quiet['poi']} at {quiet['address']}."
    elif domain == "schedule":
        alike = [f"on {item['date']} at {item['time']}" for item in items if item["event"] == first["event"]]
        yield f"When is my {first['event']}?", f"Your {first['event']} is {' and '.join(alike)}."
    else:
        town, skies = first["location"], {day: first[day].split(",")[0] for day in DAYS}
        tomorrow = DAYS[(DAYS.index(first["today"]) + 1) % 7]
        yield f"How is {town} tomorrow?", f"Expect {skies[tomorrow]} tomorrow."
        yield f"How is {town} this week?", f"Expect {skies['monday']} on monday and {skies['friday']} on friday."
        for sky in sorted(set(SKIES) - set(skies.values())):
            yield f"Any {sky} in {town} this week?", f"There is no {sky} in {town} this week."


def record(domain, items, texts):
    turns = [
        {"turn": "assistant" if place % 2 else "driver", "data": {"utterance": text}}
        for place, text in enumerate(texts)
    ]
    return {"dialogue": turns, "scenario": {"kb": {"items": items}, "task": {"intent": domain}}}


def records(seed, rounds, each=None):
    chance = random.Random(seed)
    kbs = [(domain, make(chance)) for _ in range(rounds) for domain, make in KBS.items()]
    return [record(domain, items, texts) for domain, items in kbs for texts in list(talks(domain, items))[:each]]


def write(folder):
    """The held-out splits have three KBs, a dialogue that shares the first of them, and one without any."""
    (folder / "glmp").mkdir()
    (folder / "glmp" / "kvret_entities.json").write_text(json.dumps({"all": [*DAYS, *SKIES, *PLACES]}))
    (folder / "kvret_train_public.json").write_text(json.dumps(records(0, rounds=6)))
    for seed, split in enumerate(["dev", "test"], start=1):
        held_out = records(seed, rounds=1, each=1)
        shared = held_out[0]["scenario"]["kb"]["items"][::-1]
        held_out += [record("navigate", shared, ["Hello", "Hi.", "A pharmacy?", "Try Tessel."])]
        held_out += [record("schedule", None, ["Remind me on friday", "Set for friday."])]
        (folder / f"kvret_{split}_public.json").write_text(json.dumps(held_out))
        (folder / "glmp" / f"{split}.txt").write_text("\n\n".join(map(_preprocessed, held_out)))
    return folder


def _preprocessed(one):
    texts = [turn["data"]["utterance"].lower().rstrip(".") for turn in one["dialogue"]]
    entities = [*DAYS, *SKIES, *map(str.lower, PLACES)]
    return "\n".join(
        f"1 {request}\t{reply}\t{[word for word in reply.split() if word in entities]}"
        for request, reply in zip(texts[::2], texts[1::2], strict=True)
    )
