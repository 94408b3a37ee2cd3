"""Answers from a trained recommender: the heads decide, and a decoder writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ke_core.base.dialogue import Dialogue, Turn, assistant
from ke_core.base.progress import progress_bar
from ke_core.base.settings import RespondSettings
from ke_core.lm.hardware import usable_device
from ke_core.models.recommender import ranking
from ke_core.models.recommender.decoder import Reader
from ke_core.models.recommender.facts import Facts
from ke_core.models.recommender.files import read_entities
from ke_core.models.recommender.grounding import Grounding
from ke_core.models.recommender.history import ENT, LEFT, RESERVE, RIGHT, SUM, Cue, History
from ke_core.models.recommender.ke_dialogues import WORDINGS
from ke_core.models.recommender.linking import Linked, Linker
from ke_core.models.recommender.network import Network
from ke_core.models.recommender.reranker import Reranker
from ke_core.models.recommender.search import LOOKAHEAD_TOKENS, Request, Seed, hopskip, search
from ke_core.models.recommender.wishes import Wishes

BATCH_TOKENS = 1000
"""Of the histories that are answered together. Every new token pays for attending to all of them."""
PRUNED = 1e4
"""Off the scores of the other types, which then come last but keep their order."""


class Choice(NamedTuple):
    trigger: float
    type: str
    scores: np.ndarray
    candidates: list[int]
    head_scores: np.ndarray


@dataclass
class Answer:
    trigger: float
    """The probability that this is the moment to recommend."""
    type: str
    candidates: list[int]
    targets: list[ranking.Target]
    head_targets: list[ranking.Target]
    """By the paper's entity head, whatever the ranker is."""
    recommends: bool
    response: str | None = None


class _Place(NamedTuple):
    history: History
    turn: int
    end: int


class Recommender:
    def __init__(self, folder: Path, settings: RespondSettings, max_reply_tokens: int) -> None:
        self._network = Network.load(folder).to(usable_device())
        self._settings, self._reply_tokens = settings, min(max_reply_tokens, RESERVE - LOOKAHEAD_TOKENS - 2)
        self.names, mentions = read_entities(folder, "name"), self._network.shape.mentions
        self._entities, self._linker = self._network.entities(), Linker(self.names, mentions)
        types, texts, ranker = read_entities(folder, "type"), read_entities(folder, "text"), settings.ranker
        facts = Facts(self.names, texts) if settings.facts else None
        self._grounding = Grounding(facts, types) if facts else None
        self._baseline = ranking.Baseline(ranker, self.names, mentions) if ranker in ranking.RANKERS else None
        self._reranker = Reranker(folder) if ranker == "reranker" else None
        is_unworldly = self._reranker and not self._reranker.knows_people
        self._wishes = Wishes(facts, types, texts) if facts and is_unworldly else None

    def count_tokens(self, text: str) -> int:
        return len(self._network.tokenizer(text, verbose=False)["input_ids"])

    def reply(self, histories: Sequence[Sequence[Turn]], progress_label: str | None = None) -> list[str]:
        return [self.answer_next(history).response or "" for history in histories]

    def answer_next(self, messages: Sequence[Turn]) -> Answer:
        history = self._history(self._linker.link(Dialogue("", [*messages, assistant("")])))
        return self._answer([(history, history.replies[-1:])], write=True)[0]

    def answer_all(self, dialogues: Sequence[Linked], write: bool, progress_label: str) -> list[list[Answer]]:
        """To each reply's real history. Without `write`, the heads decide and nothing is decoded."""
        histories = list(map(self._history, dialogues))
        with progress_bar(progress_label, total=sum(len(history.replies) for history in histories)) as bar:
            answers = []
            for batch in _batches(histories):
                answers += self._answer(batch, write)
                bar.update(len(answers) - bar.n)
        waiting = iter(answers)
        return [[next(waiting) for _ in history.replies] for history in histories]

    def choose(self, summaries: torch.Tensor, cues: list[Cue], turns: Sequence[tuple[Linked, int]]) -> list[Choice]:
        """All that is left to do once the histories are encoded, short of writing."""
        network, verdicts = self._network, self._network.judge(summaries, cues, self._entities)
        scores = self._reranker.scores(turns).to(summaries.device) if self._reranker else verdicts.entities
        scores = torch.stack([scores, verdicts.entities]).double()
        types, mentioned = verdicts.types.argmax(-1), [ranking.mentioned_before(*turn) for turn in turns]
        if self._settings.type_pruning:  # A type that training never saw cannot be predicted, and so is not pruned.
            scores = scores - PRUNED * ((network.entity_types != types[:, None]) & (network.entity_types >= 0))
        ranked, of_head = scores.cpu().numpy()
        if self._wishes:
            ranked -= 2 * PRUNED * ~np.stack([self._wishes.read(dialogue[:turn]).fits for dialogue, turn in turns])
        rows = [self._baseline.scores(history_rows) for history_rows in mentioned] if self._baseline else ranked
        return [
            Choice(trigger, network.shape.types[kind], row, ranking.candidates(row, history_rows), head_row)
            for trigger, kind, row, history_rows, head_row in zip(
                verdicts.trigger.sigmoid().tolist(), types.tolist(), rows, mentioned, of_head, strict=True
            )
        ]

    def _history(self, dialogue: Linked) -> History:
        return History(dialogue, self._network.wording, self._network.context)

    @torch.inference_mode()
    def _answer(self, batch: Sequence[tuple[History, list[int]]], write: bool) -> list[Answer]:
        reader = Reader(self._network.rightward, self._entities.vectors)
        places = [
            _Place(history, *planted)
            for history, turns in batch
            for planted in history.plant(reader.tree, turns, whole=False).items()
        ]
        choices = self.choose(
            reader.states([reader.tree.grow(place.end, [SUM]) for place in places]),
            [place.history.cue(place.turn) for place in places],
            [(place.history.dialogue, place.turn) for place in places],
        )
        answers = [
            Answer(
                choice.trigger,
                choice.type,
                choice.candidates,
                ranking.targets(choice.scores, place.history.dialogue, place.turn),
                ranking.targets(choice.head_scores, place.history.dialogue, place.turn),
                self._settings.trigger and choice.trigger >= self._settings.threshold,
            )
            for place, choice in zip(places, choices, strict=True)
        ]
        if write:
            self._write(reader, list(zip(places, answers, strict=True)))
        return answers

    def _write(self, reader: Reader, turns: list[tuple[_Place, Answer]]) -> None:
        network, is_hopskip = self._network, self._settings.decoder == "hopskip"
        hopping = [(place, answer) for place, answer in turns if is_hopskip and answer.recommends]
        plain = [(place, answer) for place, answer in turns if not (is_hopskip and answer.recommends)]
        readers, seeds = {RIGHT: reader, LEFT: Reader(network.leftward, self._entities.vectors)}, []
        for (history, turn, end), answer in hopping:
            backward_end = history.plant_reversed(readers[LEFT].tree, turn, network.shape.backward_history_tokens)
            seeds.append(Seed({RIGHT: end, LEFT: backward_end}, answer.candidates[0], self.names[answer.candidates[0]]))
        replies = hopskip(readers, seeds, network.wording, self._reply_tokens)
        replies += search(reader, [self._request(*turn) for turn in plain], network.wording, self._reply_tokens)
        for (place, answer), tokens in zip(hopping + plain, replies, strict=True):
            answer.response = network.wording.text(tokens, [self.names[row] for row in answer.candidates])
            answer.recommends = answer.recommends or min(tokens, default=0) < 0
            self._ground(answer, answer.candidates[: tokens.count(ENT)], place.history.dialogue[: place.turn])

    def _ground(self, answer: Answer, offered: list[int], earlier: Linked) -> None:
        if not self._grounding or answer.response is None:
            return
        if self._wishes and not offered and self._wishes.are_stated(earlier):  # The trigger knows few wordings.
            offered, answer.recommends = answer.candidates[:1], True
        if not offered:
            is_a_promise = answer.response in WORDINGS["answer"]  # It only stands for the cells' answer.
            answer.response = self._grounding.remark("" if is_a_promise else answer.response, earlier)
        elif not self._wishes:
            answer.response = self._grounding.offer(answer.response, offered, earlier)
        elif (reading := self._wishes.read(earlier)).is_understood:
            answer.response = reading.around(self._grounding.offer(answer.response, offered, earlier, reading.values))
        else:
            answer.response, answer.recommends = self._wishes.declining(reading), False

    def _request(self, place: _Place, answer: Answer) -> Request:
        """Without the trigger, the decoder decides by writing [ENT]."""
        settings = self._settings
        if settings.trigger and not answer.recommends:
            return Request(place.end)
        if settings.decoder == "lookahead" and answer.recommends:
            return Request(place.end, settings.beams, 1, 1)
        return Request(place.end, settings.beams if settings.decoder == "beam" else 1, 0, len(answer.candidates))


def _batches(histories: Sequence[History]) -> Iterator[list[tuple[History, list[int]]]]:
    batch: list[tuple[History, list[int]]] = []
    tokens = 0
    for history in histories:
        for turns, size in history.trunks():
            if batch and tokens + size > BATCH_TOKENS:
                yield batch
                batch, tokens = [], 0
            batch.append((history, turns))
            tokens += size
    if batch:
        yield batch
