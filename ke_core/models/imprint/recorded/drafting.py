"""A corpus's training dialogues as a script, and as turns that say what its reader should make of each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ke_core.kb.corpus import Corpus
from ke_core.models.imprint.compile.input_tokens import Entries
from ke_core.models.imprint.english import phrases
from ke_core.models.imprint.english.alphabet import key_of
from ke_core.models.imprint.program import catalogue as cat
from ke_core.models.imprint.program.catalogue import Catalogue
from ke_core.models.imprint.recorded.aliases import learn_aliases
from ke_core.models.imprint.recorded.choosing import Chooser
from ke_core.models.imprint.recorded.explaining import Explainer, Turn, read_talks
from ke_core.models.imprint.recorded.favourites import find_favourites, with_favourites_first
from ke_core.models.imprint.recorded.mentions import DialogueReader
from ke_core.models.imprint.recorded.script import NAME, NO_TABLE, Lookup, Pointer, Script
from ke_core.models.imprint.recorded.senses import Senses, extras_for
from ke_core.templates import slots


class Draft(NamedTuple):
    script: Script
    senses: Senses
    turns: Sequence[Turn]
    merits: np.ndarray
    """Of each wording, at each turn."""


def draft(corpus: Corpus, catalogue: Catalogue, first_id: int, recall_share: float = 0.5) -> Draft:
    script = _with_hints(corpus, catalogue)

    def new_reader() -> DialogueReader:
        entries = Entries(catalogue, extras_for(catalogue, script, {}), first_id)
        return DialogueReader(Senses(catalogue, entries, script), script.synonyms)

    reader = new_reader()
    texts = {key_of(text): text for text in reader.senses.entries.texts}
    for word, key in learn_aliases(read_talks(corpus, reader)).items():
        if key in texts:
            script.synonyms.setdefault(texts[key], []).append(word)
    reader = new_reader()
    explainer = Explainer(read_talks(corpus, reader), reader)
    script.favourites = {} if has_own_kbs(corpus) else find_favourites(explainer.turns, corpus.kb)
    if script.favourites:
        reordered = replace(corpus, kb=with_favourites_first(corpus.kb, script.favourites))
        explainer = Explainer(read_talks(reordered, reader), reader)
    script.lookups = [Lookup(NO_TABLE), *(lookup for own in explainer.lookups.values() for lookup in own)]
    script.spared = explainer.spared
    used = {pointer for turn in explainer.turns for pointer in turn.wishes.pointers}
    script.pointers = sorted({Pointer(NAME), *used})
    chooser = Chooser(explainer.turns, not has_own_kbs(corpus), recall_share)
    script.wordings, merits = chooser.choose(phrases.DECLINES["subject"])
    return Draft(script, reader.senses, explainer.turns, merits)


def has_own_kbs(corpus: Corpus) -> bool:
    return any("rows" in dialogue.hints for dialogue in corpus.splits["train"])


def _with_hints(corpus: Corpus, catalogue: Catalogue) -> Script:
    script, numbers = Script(), {column.name: number for number, column in enumerate(catalogue.facts, 1)}
    pairs = [(value, word) for words in corpus.synonyms.values() for word, value in words.items()]
    pairs += [(name, name[4:]) for name in catalogue.by_name[cat.NAME] if name.lower().startswith("the ")]
    for (_, own), name in catalogue.sources.items():
        if absent := corpus.absent_values.get(own):
            script.absent_values[numbers[name]] = absent
        if catalogue[name].kind == "category" and "price" in catalogue[name].label:
            pairs += [(value, slots.spell(value, ["ly"])) for value in catalogue.values(catalogue[name])]
    for value, word in dict.fromkeys(pairs):
        script.synonyms.setdefault(value, []).append(word)
    return script
