"""A made-up shop of books and games, whose dialogues follow one rule: a request's type and theme decide the offer."""

import csv
import json
import random

from tests.helpers import turns

THEMES = {"pirates": "Salt", "robots": "Brass", "gardens": "Moss", "trains": "Steam", "ghosts": "Mist", "bees": "Wax"}
TYPES = {"book": "Pages", "game": "Dice"}
ROWS = [{"name": f"{a} {b}", "type": kind, "theme": theme} for theme, a in THEMES.items() for kind, b in TYPES.items()]
REQUESTS = ["I want a {type} about {theme}.", "Is there a {type} with {theme}?"]
OFFERS = ["You could try {name} today.", "Have you seen {name}?"]


def dialogues(count, seed):
    chance = random.Random(seed)
    for _ in range(count):
        row = chance.choice(ROWS)
        greeting = ["Hello!", "Hello, what do you need?"] * chance.randrange(2)
        asked, offered = (chance.choice(wordings).format(**row) for wordings in (REQUESTS, OFFERS))
        yield turns(*greeting, asked, offered, "Thanks, bye.", "Goodbye.")


def write_kb(path, rows):
    with path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


def write(folder):
    files = {"kb": write_kb(folder / "shelves.csv", ROWS)}
    for seed, (role, count) in enumerate({"dialogues": 200, "held_out": 20}.items()):
        files[role] = folder / f"{role}.jsonl"
        files[role].write_text("".join(json.dumps({"messages": one}) + "\n" for one in dialogues(count, seed)))
    return files
