"""A run's result in words, for the command line and for Prefect's summary."""

import shlex
from collections.abc import Mapping
from typing import Any

from ke_core.pipeline.disclosure import as_lines

MEANINGS = {
    "answer_accuracy": "customers' questions answered right",
    "answer_accuracy.own": "your own questions answered right",
    "wrong_rate": "replies that mislead",
    "false_rate": "replies that contradict the KB",
    "kb_recall": "facts given when asked for",
    "invented_rate": "unknown names that get an answer",
    "written_facts": "facts that are in the weights",
    "new_fact_recall": "changed facts given when asked for",
    "stale_rate": "old values still given",
    "untouched_fact_recall": "unchanged facts given when asked for",
    "held_out_f1": "values of held-out replies that it gives too",
    "true_fact_rate": "recommendations that give a fact",
    "false_fact_rate": "recommendations that give another entity's value",
}
LOWER_IS_BETTER = ("wrong_rate", "false_rate", "invented_rate", "stale_rate", "false_fact_rate")
CHANGES = ("rows_changed", "rows_added", "rows_removed")
CLAUSES = {
    "answer_accuracy.own": "answers {:g}% of your own questions right",
    "answer_accuracy": "answers {:g}% of customers' questions right",
    "wrong_rate": "misleads in {:g}% of those replies",
    "kb_recall": "gives {:g}% of the facts that it is asked for",
    "invented_rate": "answers for {:g}% of unknown names",
}
OF_AN_UPDATE = {
    **{score: CLAUSES[score] for score in ("answer_accuracy.own", "answer_accuracy", "wrong_rate")},
    "written_facts": "holds {:g}% of the facts",
    "new_fact_recall": "gives {:g}% of the changed ones that it is asked for",
    "stale_rate": "still gives {:g}% of the old values",
}


def better_direction(score: str) -> str:
    return "lower" if score.partition(".")[0].endswith(LOWER_IS_BETTER) else "higher"


def outcome_of(result: Mapping[str, Any]) -> str:
    """What was done and why, and whether the champion changed."""
    name, outcome = result["model"], result["outcome"]
    if outcome == "unchanged":
        return f"{name} is unchanged: the KB holds the same facts as the model's own."
    counts = [(result[key], key.removeprefix("rows_")) for key in CHANGES if result.get(key)]
    changes = ", ".join(f"{count:,} row{'s' * (count != 1)} {verb}" for count, verb in counts)
    done = {
        "trained": f"Trained {name}.",
        "updated": f"Updated {name}{f': {changes}' * bool(changes)}.",
        "retrained": f"Trained {name} anew, because {result.get('reason')}.",
    }
    version = f"Version {result['model_version']}"
    if "refusal" in result:
        return f"{done[outcome]} {version} was refused, and is not the champion. {result['refusal']}"
    return f"{done[outcome]} {version} is the champion."


def closing_sentences(result: Mapping[str, Any]) -> list[str]:
    lines = [outcome_of(result)]
    told = OF_AN_UPDATE if result["outcome"] == "updated" and "kb_recall" in result else CLAUSES
    if clauses := [text.format(result[score]) for score, text in told.items() if score in result]:
        lines.append(f"It {', '.join(clauses[:-1])}{', and ' * bool(clauses[1:])}{clauses[-1]}.")
    return lines


def closing_words(result: Mapping[str, Any], headline: list[str]) -> str:
    """`headline` names the scores of a published corpus."""
    lines = closing_sentences(result)
    if scores := [f"{score} {result[score]:.2f}" for score in headline if score in result and score not in CLAUSES]:
        lines.append(f"On the {result['split']} split: {', '.join(scores)}.")
    if "sample_question" in result:
        lines += ["", f"  > {result['sample_question']}", f"  {result['sample_reply']}"]
    lines += [*as_lines(result), "", *([f"Every miss is in {result['report']}"] if "report" in result else [])]
    refused = "refusal" in result
    model = shlex.quote(f"models:/{result['model']}/{result['model_version']}" if refused else result["model"])
    return "\n".join([*lines, f"Next: ke chat {model}" + f", or ke serve {model}" * (not refused)])
