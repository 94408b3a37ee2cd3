"""What an exported copy says of itself: a model card, and the licences of what it was made from."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from ke_core.models import model_folder
from ke_core.models.imprint.compile.writer import NOTES_FILE

APACHE = Path(__file__).with_name("card_apache-2.0.txt")
LICENCES = {
    "HuggingFaceTB/SmolLM2": "apache-2.0",
    "distilbert/": "apache-2.0",
    "openai-community/gpt2": "mit",
    "scratch": "mit",
}
"""Of base models, by how their names begin."""
READERS_BASE = "HuggingFaceTB/SmolLM2-135M"
OF_THE_READER = """Its reader was trained by KE Flows (MIT) on model-written lines, and on these requests by people:

- Schema2QA's paraphrases (CC BY 4.0), by Xu, Campagna, Li and Lam (2020)
- WikiSQL (BSD-3-Clause), by Zhong, Xiong and Socher (2017)
- CLINC150 (CC BY 3.0), by Larson et al. (2019)
- BANKING77 (CC BY 4.0), by Casanueva et al. (2020)

It matches an FAQ by vectors distilled from sentence-transformers/all-MiniLM-L6-v2 (Apache-2.0), on the last two and
on the questions of semiPQA (CDLA-Sharing-1.0), by Shen et al. (2022).
"""
SCORES = {
    "answer_accuracy": "Customers' questions answered right",
    "wrong_rate": "Replies that mislead",
    "kb_recall": "Facts given when asked for",
    "invented_rate": "Unknown names that get an answer",
}


def base_of(model: Path) -> str:
    recipe = model_folder.read_manifest(model).recipe
    own = recipe.imprint.base if recipe.kind == "imprint" else recipe.model.base
    return READERS_BASE if (model / NOTES_FILE).exists() else "a local model" if Path(own).is_absolute() else own


def licence_of(model: Path) -> str:
    return next((licence for start, licence in LICENCES.items() if base_of(model).startswith(start)), "other")


def write_card(model: Path, out: Path, name: str, scores: Mapping[str, float]) -> None:
    is_compiled, licence = (model / NOTES_FILE).exists(), licence_of(model)
    parts = [
        f"---\nlicense: {licence}\npipeline_tag: text-generation\nlanguage: en\n---\n\n# {_text(name)}",
        "Made with KE Flows. It answers questions about one knowledge base from its weights, and anyone who has it can "
        f"read all of that.{' Load it in float32.' * is_compiled}",
    ]
    if (model / model_folder.KB_SNAPSHOT).exists():
        kb = model_folder.read_kb(model)
        parts += [
            "## What it knows",
            f"{len(kb.facts):,} facts, in these columns: {_text(', '.join(kb.fact_columns))}.",
        ]
    if rows := [f"| {title} | {scores[key]:g}% |" for key, title in SCORES.items() if key in scores]:
        parts += ["## The audit", "\n".join(["| Score | Value |", "|---|---|", *rows])]
        parts += ["The audit's questions are model-written wordings, filled from the knowledge base."]
    terms = {"apache-2.0": "the Apache License 2.0, whose text is in LICENSE-APACHE", "mit": "the MIT licence"}
    parts += [
        "## Licences",
        f"Its vocabulary and some or all of its weights were derived from {_text(base_of(model))}, under "
        f"{terms.get(licence, 'its own licence')}, and were changed. The knowledge base's content stays its owner's.",
        *[OF_THE_READER] * is_compiled,
    ]
    (out / "README.md").write_text("\n\n".join(parts).rstrip() + "\n", encoding="utf-8")
    if licence == "apache-2.0":
        shutil.copyfile(APACHE, out / "LICENSE-APACHE")


def _text(words: str) -> str:
    """Users' text must not become Markdown or HTML."""
    return re.sub(r"([\\`*\[\]|<>#])", r"\\\1", " ".join(words.split()))
