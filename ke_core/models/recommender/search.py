"""Writing a reply around an entity: HopSkip, and the searches that it is compared with."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import torch

from ke_core.models.recommender.decoder import Reader
from ke_core.models.recommender.history import ENT, LEFT, MAX_SIDE, RIGHT, Side, TextCodec

SHORTLIST = 8
"""Of the likeliest tokens. Where none of them is allowed, the reply ends."""
REPEAT_TOKENS = 4
LOOKAHEAD_TOKENS, LOOKAHEAD_WEIGHT = 2, 0.25


class Request(NamedTuple):
    history_end: int
    beams: int = 1
    fewest: int = 0
    most: int = 0
    """How many entities the reply may name."""


@dataclass(frozen=True)
class Beam:
    request: int
    parent: int
    """The node that its last token follows."""
    tokens: tuple[int, ...] = ()
    score: float = 0
    promise: float = 0
    """How likely a missing entity is to come soon."""


def repeats(tokens: Sequence[int]) -> bool:
    """Its last few tokens stand in it already. A small model would go round in that circle to the end."""
    last = tokens[-REPEAT_TOKENS:]
    return any(tokens[start : start + REPEAT_TOKENS] == last for start in range(len(tokens) - REPEAT_TOKENS))


def search(reader: Reader, requests: Sequence[Request], wording: TextCodec, max_tokens: int) -> list[list[int]]:
    live = [Beam(number, request.history_end) for number, request in enumerate(requests)]
    ended: list[list[Beam]] = [[] for _ in requests]
    for left in reversed(range(max_tokens)):
        if not live:
            break
        nodes = [reader.tree.grow(beam.parent, beam.tokens[-1:] or wording.reply_mark) for beam in live]
        grown: dict[int, list[Beam]] = {beam.request: [] for beam in live}
        for beam, node, chances in zip(live, nodes, reader.log_probabilities(nodes), strict=True):
            request = requests[beam.request]
            for token in _options(beam, request, chances, reader.decoder.vocabulary, wording.end, is_last=not left):
                score = beam.score + float(chances[reader.decoder.places[token]])
                grown[beam.request].append(Beam(beam.request, node, (*beam.tokens, token), score))
        grown = _looked_ahead(reader, grown, requests)
        kept = [beam for number, beams in grown.items() for beam in _best(beams, requests[number])]
        for beam in kept:
            if beam.tokens[-1] == wording.end or not left:
                ended[beam.request].append(beam)
        live = [hypothesis for hypothesis in kept if hypothesis.tokens[-1] != wording.end]
        live = [
            hypothesis for hypothesis in live if len(ended[hypothesis.request]) < requests[hypothesis.request].beams
        ]
    best = (max(beams, key=lambda beam: beam.score / len(beam.tokens)) for beams in ended)
    return [[token for token in beam.tokens if token != wording.end] for beam in best]


def _options(
    beam: Beam, request: Request, chances: torch.Tensor, vocabulary: Sequence[int], end: int, is_last: bool
) -> list[int]:
    is_owing, is_full = _is_owing(beam, request), beam.tokens.count(ENT) >= request.most
    if is_owing and is_last:
        return [ENT]
    banned = {ENT: is_full or is_owing, end: is_owing or not beam.tokens}
    likeliest = (vocabulary[place] for place in chances.topk(min(SHORTLIST, len(chances))).indices.tolist())
    allowed = [token for token in likeliest if not banned.get(token) and not repeats((*beam.tokens, token))]
    return allowed[: request.beams] + [ENT] * is_owing or [end]


def _is_owing(beam: Beam, request: Request) -> bool:
    return beam.tokens.count(ENT) < request.fewest


def _best(beams: list[Beam], request: Request) -> list[Beam]:
    """As in NeuroLogic, those that have met the constraint and those that have not take turns."""
    ranked = sorted(beams, key=lambda beam: -(beam.score + LOOKAHEAD_WEIGHT * beam.promise))
    groups = ([beam for beam in ranked if _is_owing(beam, request) == owing] for owing in (False, True))
    return [beam for pair in zip_longest(*groups) for beam in pair if beam][: request.beams]


def _looked_ahead(reader: Reader, grown: dict[int, list[Beam]], requests: Sequence[Request]) -> dict[int, list[Beam]]:
    """The likeliest beams that still owe an entity get their promise, and the other such beams go."""
    kept: dict[int, list[Beam]] = {}
    owing: list[Beam] = []
    for number, beams in grown.items():
        kept[number] = [beam for beam in beams if not _is_owing(beam, requests[number])]
        owing += sorted(
            (beam for beam in beams if _is_owing(beam, requests[number])), key=lambda hypothesis: -hypothesis.score
        )[: requests[number].beams]
    if owing:
        size = len(reader.tree)
        promises = torch.stack(list(_chances_of_entity(reader, owing))).amax(0)
        reader.forget_from(size)
        for beam, promise in zip(owing, promises.tolist(), strict=True):
            kept[beam.request].append(replace(beam, promise=promise))
    return kept


def _chances_of_entity(reader: Reader, beams: Sequence[Beam]) -> Iterator[torch.Tensor]:
    """At each step of a short greedy continuation."""
    nodes, tokens = [beam.parent for beam in beams], [beam.tokens[-1] for beam in beams]
    for _ in range(LOOKAHEAD_TOKENS):
        nodes = [reader.tree.grow(node, [token]) for node, token in zip(nodes, tokens, strict=True)]
        chances = reader.log_probabilities(nodes)
        yield chances[:, reader.decoder.places[ENT]]
        tokens = [reader.decoder.vocabulary[place] for place in chances.argmax(-1).tolist()]


class Seed(NamedTuple):
    history_ends: Mapping[int, int]
    """In each decoder's tree."""
    entity: int
    name: str


def hopskip(
    readers: Mapping[int, Reader], seeds: Sequence[Seed], wording: TextCodec, max_tokens: int
) -> list[list[int]]:
    """Each reply has [ENT] once, and does not spell the entity's name beside it."""
    written: dict[int, list[list[int]]] = {direction: [[] for _ in seeds] for direction in readers}
    sides = {
        direction: [Side(reader.tree, seed.history_ends[direction], seed.entity, direction) for seed in seeds]
        for direction, reader in readers.items()
    }

    def reply(number: int) -> list[int]:
        tokens = [*written[LEFT][number][::-1], ENT, *written[RIGHT][number]]
        return [token for token in tokens if token != wording.end]

    def allows(number: int, direction: int, token: int) -> bool:
        if token in (ENT, wording.end):
            return token == wording.end
        grown = [*reply(number), token] if direction == RIGHT else [token, *reply(number)]
        name = seeds[number].name
        mentions = re.findall(rf"(?<!\w)(?={re.escape(name)}(?!\w))", wording.text(grown, [name]))
        return len(mentions) == 1 and not repeats(grown[::direction])

    for _ in range(min(MAX_SIDE, max_tokens)):
        for direction in (RIGHT, LEFT):
            side_tokens, reader = written[direction], readers[direction]
            if going := [number for number, tokens in enumerate(side_tokens) if tokens[-1:] != [wording.end]]:
                nodes = [
                    sides[direction][hypothesis].advance(side_tokens[hypothesis], written[-direction][hypothesis])
                    for hypothesis in going
                ]
                likeliest = reader.log_probabilities(nodes).topk(min(SHORTLIST, len(reader.decoder.vocabulary))).indices
                for number, places in zip(going, likeliest.tolist(), strict=True):
                    tokens = (reader.decoder.vocabulary[place] for place in places)
                    side_tokens[number].append(
                        next((token for token in tokens if allows(number, direction, token)), wording.end)
                    )
    return [reply(number) for number in range(len(seeds))]
