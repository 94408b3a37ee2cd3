"""A corpus's training dialogues as the lessons and the replies of a blueprint."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from ke_core.kb.corpus import Corpus
from ke_core.models.imprint.trained.blueprint import Blueprint, Heard, Reading, Recording
from ke_core.models.imprint.trained.numbering import Numbering
from ke_core.models.imprint.trained.recorded.aliases import learn_aliases
from ke_core.models.imprint.trained.recorded.choosing import UNFIT, Chooser
from ke_core.models.imprint.trained.recorded.explaining import Explainer, Talk, Turn, read_talks
from ke_core.models.imprint.trained.recorded.reading import DialogueReader, Sense
from ke_core.models.imprint.trained.recorded.replies import RecordedReplies
from ke_core.models.imprint.trained.replies import Voice

EARLIER_EXCHANGES = 24


def add_recordings(corpus: Corpus, blueprint: Blueprint, voice: Voice) -> RecordedReplies:
    blueprint.earlier_exchanges = EARLIER_EXCHANGES
    blueprint.has_own_kbs = any("rows" in dialogue.hints for dialogue in corpus.splits["train"])
    _add_hinted_words(corpus, blueprint)
    numbering = Numbering(corpus.kb, blueprint, {})
    texts = dict(numbering.keys.select("key", "text").unique("key", keep="first", maintain_order=True).iter_rows())
    for word, key in learn_aliases(read_talks(corpus, DialogueReader(numbering), blueprint)).items():
        if key in texts:
            blueprint.synonyms.setdefault(texts[key], []).append(word)
    reader = DialogueReader(numbering)
    talks = read_talks(corpus, reader, blueprint)
    explainer = Explainer(talks, blueprint, reader.sense("yes"))
    for place in {place for talk in talks for place, _ in talk.bounds.values()}:
        column = blueprint.columns[place]
        blueprint.columns[place] = replace(column, rules=column.rules | {"has_exact_bounds": []})
    wordings, merits = Chooser(explainer.turns, blueprint, not blueprint.has_own_kbs).choose(voice.declines["subject"])
    blueprint.wordings = len(wordings)
    for _, group in groupby(zip(explainer.turns, merits, strict=True), lambda pair: id(pair[0].talk)):
        turns = list(group)
        blueprint.recordings.append(_recording(turns[0][0].talk, turns, blueprint))
    return RecordedReplies(blueprint, voice, explainer.lookups, explainer.spared, wordings)


def _add_hinted_words(corpus: Corpus, blueprint: Blueprint) -> None:
    for place in blueprint.facts:
        column = blueprint.columns[place]
        if absent := corpus.absent_values.get(column.name):
            blueprint.columns[place] = replace(column, rules=column.rules | {"absent_values": absent})
        blueprint.typed_forms += [[column.name, "ly"]] * (column.kind == "category" and "price" in column.label)
    for words in corpus.synonyms.values():
        for word, value in words.items():
            blueprint.synonyms.setdefault(value, []).append(word)
    for name in (name for table in corpus.kb for name in table.values(table.name_column)):
        if name.lower().startswith("the "):
            blueprint.synonyms.setdefault(name, []).append(name[4:])


def _recording(talk: Talk, turns: list[tuple[Turn, np.ndarray]], blueprint: Blueprint) -> Recording:
    numbers: dict[Sense, int] = {}
    heard = []
    for utterance in talk.utterances:
        mentions = utterance.mentions if utterance.role != "system" else []
        edges = [0, *(edge for mention in mentions for edge in mention[:2]), len(utterance.text)]
        texts = [utterance.text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        tokens = [
            [numbers.setdefault(mention.sense, len(numbers)), mention.typed, list(mention.features)]
            for mention in mentions
        ]
        heard.append(Heard(utterance.role, texts, tokens, None))
    for turn, merits in turns:
        pointers, flags = {}, []
        for name, sense in _meaning(turn, blueprint):
            if sense is None:
                flags.append(name)
            else:
                pointers[name] = numbers[sense]
        fitting = {str(number): round(merit, 2) for number, merit in enumerate(merits.tolist()) if merit != UNFIT}
        reading = Reading([lookup.plan for lookup in turn.finds], flags, pointers, fitting)
        heard[turn.place] = replace(heard[turn.place], reading=reading)
    return heard


def _meaning(turn: Turn, blueprint: Blueprint) -> Iterator[tuple[str, Sense | None]]:
    """Its pointers with what they point at, and its flags with None."""
    if turn.wishes.name is not None:
        yield "name", turn.wishes.name
    for column, sense in turn.wishes.wants:
        yield (f"want {column}", sense) if blueprint.columns[column].is_typed else (f"yes {column}", None)
    if turn.wishes.bound:
        column, side, number = turn.wishes.bound
        yield from [(side, number), (f"range {column}", None)]
