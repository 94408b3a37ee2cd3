"""From what the user named to a reader and its files."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ke_core.base.errors import InputError
from ke_core.base.home import ke_home
from ke_core.base.places import RDF_FORMATS, Place, check_exists, place_of
from ke_core.base.recipes import BASELINES, default_recipe, make_recipe
from ke_core.base.settings import FINE_TUNING, KBSettings, Recipe
from ke_core.base.storage import fingerprint
from ke_core.corpora import babi5, camrest, durecdial, opendialkg, own, redial
from ke_core.corpora.kb_input import read_corpus
from ke_core.corpora.multiwoz import multiwoz
from ke_core.corpora.names import CORPORA
from ke_core.corpora.smd import smd
from ke_core.corpora.spec import CorpusSpec, RemoteFile, download_missing, how_to_get
from ke_core.kb.corpus import Corpus
from ke_core.kb.table import TABLE

OWN_FILES = "own"
NOT_IN_NAMES = re.compile(r"[^\w .-]+")  # A name must fit into a models:/ URI.
WHOLE_REPLIES = {"evaluate.max_reply_tokens": 150}
"""A corpus cuts a fine-tuned model short. An imprinted one never rambles, and has tokens that write nothing."""
EXAMPLES = {name: Path(__file__).parents[1] / "examples" / name for name in ("demo", "graph-demo")}
PUBLISHED = {
    "babi5": babi5.SPEC,
    "camrest": camrest.SPEC,
    "durecdial": durecdial.SPEC,
    "multiwoz": multiwoz.SPEC,
    "opendialkg": opendialkg.SPEC,
    "redial": redial.SPEC,
    "smd": smd.SPEC,
}


def spec_of(corpus: str) -> CorpusSpec:
    return {**PUBLISHED, "graph-demo": own.GRAPH_SPEC}.get(corpus, own.SPEC)


def model_name(corpus: str, kb: Place | None, chosen: str | None, method: str = "ke") -> str:
    """A baseline gets a name of its own, so that it never takes the champion's place by default."""
    if chosen is None:
        name = NOT_IN_NAMES.sub("-", kb.stem) if kb and corpus == OWN_FILES else corpus
        return f"{name}-{method}" if method in BASELINES else name
    if not chosen.strip() or NOT_IN_NAMES.search(chosen):
        raise InputError(f"{chosen!r} cannot name a model. Use letters, digits, spaces, dots, dashes and underscores.")
    return chosen


def recipe_for(corpus: str, name: str | None, overrides: Mapping[str, Any]) -> Recipe:
    spec, name = spec_of(corpus), default_recipe() if name in (None, "auto") else str(name)
    of_method = WHOLE_REPLIES if overrides.get("method") == "imprint" else {}
    settings = {**spec.settings, **spec.recipes.get(name, {}), **of_method, **overrides}
    recipe = make_recipe(name, settings)
    # Whoever tunes the fine-tuning means that method, and would otherwise be silently passed over.
    means_fine_tuning = name == "paper" or any(key.startswith(FINE_TUNING) for key in overrides)
    if not (corpus in PUBLISHED or means_fine_tuning or "method" in settings):
        recipe = make_recipe(name, settings | {"method": "imprint"})
    unused = [key for key in overrides if key.startswith("generate.") and key != "generate.templates"]
    if spec.has_own_kbs and unused:
        raise InputError(f"{unused[0]}: {corpus}'s KE dialogues are made for each KB, by the adapt settings.")
    method = spec.settings.get("method", "ke")
    if corpus in PUBLISHED and (recipe.kind == "recommend") != (method == "recommend"):
        raise InputError(f"method: {corpus} is a corpus for the method {method!r}.")
    if recipe.kb.as_input and recipe.method != "kb_input":
        raise InputError("kb.as_input: use method=kb_input, which sets it.")
    if recipe.kb.as_input and corpus not in PUBLISHED:
        raise InputError("method=kb_input is a baseline for the published corpora, whose test splits it scores.")
    if recipe.kb.as_input and not spec.fits_as_input:
        raise InputError(f"method=kb_input: {corpus}'s rows and dialogues do not fit its model's context.")
    if corpus != OWN_FILES and recipe.kb.graph != spec.settings.get("kb.graph", False):
        raise InputError(f"--graph and kb.graph describe your own --kb file, and do not fit {corpus}.")
    return recipe


@dataclass(frozen=True)
class Source:
    """All that the user named."""

    corpus: str
    files: dict[str, Any]
    """Paths, by role. The KB may be a `Database`."""
    templates: Path | None = None

    @property
    def spec(self) -> CorpusSpec:
        return spec_of(self.corpus)

    @property
    def table_name(self) -> str:
        """What written templates may call the KB."""
        return self.files["kb"].stem if "kb" in self.files else TABLE

    @property
    def inputs(self) -> dict[str, str]:
        """The fingerprints of its files, apart from the KB."""
        files = {**self.files, "templates": self.templates}
        return {role: fingerprint(path) for role, path in files.items() if path and role != "kb" and path.exists()}

    def files_for(self, recipe: Recipe) -> dict[str, Any]:
        """The demo's descriptions, links and FAQ would make fine-tuning several times as long."""
        is_the_shop = self.corpus == "demo" and recipe.kind == "imprint"
        return self.files | ({"kb": EXAMPLES["demo"] / "shop"} if is_the_shop else {})

    def model_name(self, chosen: str | None, method: str = "ke") -> str:
        return model_name(self.corpus, self.files.get("kb"), chosen, method)

    def recipe(self, name: str | None, overrides: Mapping[str, Any]) -> Recipe:
        is_rdf = Path(str(self.files.get("kb", ""))).suffix.lower() in RDF_FORMATS
        recipe = recipe_for(self.corpus, name, {"kb.graph": True, **overrides} if is_rdf else overrides)
        if self.templates and not recipe.takes_templates:
            raise InputError(f"{self.templates}: method={recipe.method} takes no templates.")
        return recipe

    def splits_to_score(self, present: Collection[str], recipe: Recipe) -> list[str]:
        further = self.spec.further_tests if recipe.evaluate.split == "test" else []
        return [split for split in [recipe.evaluate.split, *further] if split in present]

    def read(self, settings: KBSettings) -> Corpus[Any]:
        return read_corpus(self.spec.read, self.files, settings)


def locate(
    corpus: str | None = None,
    kb: Place | str | None = None,
    dialogues: Path | None = None,
    data: Path | None = None,
    held_out: Path | None = None,
    templates: Path | None = None,
) -> Source:
    """Find a source's files, downloading a published corpus that is not here yet."""
    if (corpus is None) == (kb is None) or ((dialogues or held_out) and not kb):
        raise InputError(
            f"Name either a corpus ({', '.join(CORPORA)}) or your own files: --kb FILE [--dialogues FILE]."
        )
    if corpus and corpus not in CORPORA:
        raise InputError(f"Unknown corpus {corpus!r}. The corpora are {', '.join(CORPORA)}; for a file, use --kb.")
    if templates:
        check_exists(templates)
    if corpus in PUBLISHED:
        folder = _corpus_folder(corpus, data)
        return Source(corpus, {file.name: folder / file.name for file in PUBLISHED[corpus].files}, templates)
    if data:
        raise InputError(f"--data is for a published corpus: {', '.join(PUBLISHED)}.")
    if corpus:
        kb, dialogues = EXAMPLES[corpus] / "kb.csv", EXAMPLES[corpus] / "dialogues.jsonl"
    given = {"kb": place_of(kb or ""), "dialogues": dialogues, "held_out": held_out}
    files = {role: place for role, place in given.items() if place}
    for path in files.values():
        check_exists(path)
    return Source(corpus or OWN_FILES, files, templates)


def _corpus_folder(corpus: str, data: Path | None) -> Path:
    files = PUBLISHED[corpus].files
    if data:
        if not all((data / file.name).is_file() for file in files):
            raise InputError(f"{data}: {corpus} is incomplete. {how_to_get(files, data)}")
        return data
    return downloaded(corpus, files)


def downloaded(name: str, files: Sequence[RemoteFile]) -> Path:
    folder = Path(os.environ.get("KE_DATA") or ke_home() / "data").expanduser() / name
    download_missing(files, folder)
    return folder
