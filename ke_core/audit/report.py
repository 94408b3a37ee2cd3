"""An audit as one page for the model's owner."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import polars as pl

from ke_core.metrics.score import Score

REPORT = "report.html"
MAX_MISSES = 200
EXAMPLES = "Add an example dialogue that asks this way."
WORDS = "If customers use other words for a column or a value, give them in kb.labels or imprint.synonyms."
NAMES = "List what customers call a row in imprint.synonyms."
ORDER = "Check in ke generate that the column is read as an amount or a date. kb.kinds overrules the guess."
KINDS = {
    "fact": ("One fact", f"{EXAMPLES} {WORDS}"),
    "several": ("Two facts at once", EXAMPLES),
    "about": ("Tell me about it", EXAMPLES),
    "yes_no": ("Yes or no", EXAMPLES),
    "typo": ("A misspelt name", NAMES),
    "partial": ("A shortened name", NAMES),
    "search": ("A search", f"{EXAMPLES} {WORDS}"),
    "exclusion": ("A search that excludes", EXAMPLES),
    "other_form": ("A value in another form", WORDS),
    "none": ("A search with no result", EXAMPLES),
    "superlative": ("The cheapest, the newest", ORDER),
    "range": ("Under, over, between", ORDER),
    "count": ("How many", "A count by columns with very many values is not written. Add a template with its SQL."),
    "list": ("A list", EXAMPLES),
    "compare": ("Two rows compared", EXAMPLES),
    "follow_up": ("A follow-up", "Add an example dialogue with this second turn."),
    "unknown": ("An unknown name", "If it is sold under this name, add the row. Otherwise raise imprint.tokens."),
    "off_table": ("Not in the table", "If customers ask it often, add a column, or an example with a fixed reply."),
    "own": ("Your own questions", f"Check that the expected answer still holds. {EXAMPLES}"),
    "recall": ("A fact, asked by its column", "Raise imprint.tokens, or train.tokens for a fine-tuned model."),
}
HEADLINES = {
    "answer_accuracy": "of customers' questions answered right",
    "false_rate": "of replies contradict the table",
    "kb_recall": "of facts given when asked for",
    "invented_rate": "of unknown names get an answer",
}


def render(scores: Sequence[Score], answers: pl.DataFrame, recalled: pl.DataFrame, is_imprinted: bool) -> str:
    values = {score.name: score for score in scores}
    recalled = recalled.select("question", "reply", "right", kind=pl.lit("recall"), expected="value", false=False)
    kinds = [
        {
            "title": KINDS[str(kind)][0],
            "advice": KINDS[str(kind)][1],
            "right": rows["right"].sum(),
            "asked": len(rows),
            "misses": rows.filter(~pl.col("right"))
            .sort("false", descending=True, maintain_order=True)
            .head(MAX_MISSES)
            .to_dicts(),
        }
        for (kind,), rows in pl.concat([answers, recalled], how="diagonal").group_by("kind", maintain_order=True)
    ]
    page = jinja2.Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
    headlines = [(values[name], words) for name, words in HEADLINES.items() if name in values]
    return page.render(headlines=headlines, kinds=kinds, suggests_imprinting=not is_imprinted and len(answers))
