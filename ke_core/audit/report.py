"""An audit as one page for the model's owner."""

import html
import shlex
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

import jinja2
import polars as pl

from ke_core.metrics.score import Score

REPORT = "report.html"
MAX_MISSES = 200
HEADING = "<!-- the model -->"
WORDS = "If customers use other words for a column, a value or a row, say what they mean in `ke review MODEL`."
ANSWER = "If customers ask it often, give its answer in `ke review MODEL`, or add a column."
ORDER = "Check with `ke generate` that the column is read as a number. `--set kb.kinds=…` overrules the guess."
KINDS = {
    "own": ("Your own questions", f"Check that the expected answer still holds. {WORDS}"),
    "fact": ("One fact", WORDS),
    "several": ("Two facts at once", WORDS),
    "asked": ("A fact, in visitors' words", WORDS),
    "about": ("Tell me about it", WORDS),
    "yes_no": ("Yes or no", WORDS),
    "typo": ("A misspelt name", WORDS),
    "partial": ("A shortened name", WORDS),
    "search": ("A search", WORDS),
    "keywords": ("Bare keywords", WORDS),
    "story": ("A search inside a story", WORDS),
    "exclusion": ("A search that excludes", WORDS),
    "denial": ("An exclusion, in visitors' words", WORDS),
    "either": ("One value or another", WORDS),
    "other_form": ("A value in another form", WORDS),
    "none": ("A search with no result", WORDS),
    "unmet": ("A wish that the table cannot check", ANSWER),
    "superlative": ("The lowest or highest", ORDER),
    "cheapest": ("The cheapest", ORDER),
    "highest": ("The highest, in visitors' words", ORDER),
    "first_few": ("The few cheapest", ORDER),
    "range": ("Under, over, between", ORDER),
    "budget": ("A budget", ORDER),
    "threshold": ("A bound, in visitors' words", ORDER),
    "average": ("An average", ORDER),
    "count": ("How many", WORDS),
    "counted": ("How many, in visitors' words", WORDS),
    "choices": ("Which values there are", WORDS),
    "list": ("A list", WORDS),
    "compare": ("Two rows compared", WORDS),
    "follow_up": ("A follow-up", WORDS),
    "refined": ("Wishes that add up", WORDS),
    "changed": ("A change of mind", WORDS),
    "unknown": ("An unknown name", "If you sell it under this name, add the row and run `ke update`."),
    "off_table": ("Not in the table", ANSWER),
    "service": ("Policies, bookings and chat", ANSWER),
    "recall": ("A fact, asked by its column", "Give the column a plainer label with `--set kb.labels=…`."),
    "invented": ("An answer where the KB has none", "Check that no two rows have nearly the same name."),
}
HEADLINES = {
    "answer_accuracy.own": "of your own questions answered right",
    "answer_accuracy": "of customers' questions answered right",
    "wrong_rate": "of replies mislead",
    "false_rate": "of replies contradict the table",
    "kb_recall": "of facts given when asked for",
    "invented_rate": "of unknown names get an answer",
}


def render(
    scores: Sequence[Score], asked: Mapping[str, pl.DataFrame], not_asked: Sequence[str], is_imprinted: bool
) -> str:
    """`asked` has the audit's tables, by their names."""
    values, invented = {score.name: score for score in scores}, pl.col("invented")
    recalled = asked["audit"].select("question", "reply", "right", kind=pl.lit("recall"), expected="value", wrong=False)
    unknowns = asked["unknowns"].select("question", "reply", right=~invented, kind=pl.lit("invented"), wrong=invented)
    rows = pl.concat([asked["answers"], recalled, unknowns.with_columns(expected=pl.lit("(nothing)"))], how="diagonal")
    by_kind = rows.partition_by("kind", as_dict=True)
    kinds = [
        {
            "title": title,
            "advice": advice.split("`"),
            "right": own["right"].sum(),
            "asked": len(own),
            "misses": own.filter(~pl.col("right"))
            .sort("wrong", descending=True, maintain_order=True)
            .head(MAX_MISSES)
            .to_dicts(),
        }
        for kind, (title, advice) in KINDS.items()
        if (own := by_kind.get((kind,))) is not None
    ]
    page = jinja2.Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"), autoescape=True)
    headlines = [(values[name], words) for name, words in HEADLINES.items() if name in values]
    is_worth_it = not is_imprinted and len(asked["answers"])
    return page.render(headlines=headlines, kinds=kinds, not_asked=not_asked, suggests_imprinting=is_worth_it)


def titled(page: str, model: str, version: int | None = None) -> str:
    """An audit is cached by the weights, so the page learns whose it is only when it is handed out."""
    title = html.escape(model) + (f", version {version}" if version else "")
    named = page.replace("<code>ke review MODEL</code>", f"<code>ke review {html.escape(shlex.quote(model))}</code>")
    return named.replace(HEADING, f"<p>{title}, on {date.today():%d %B %Y}</p>", 1)
