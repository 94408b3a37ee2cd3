"""HopSkip: a reply grows outward from its entity, by one token of each decoder in turn, until both ends close."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ke_core.models.recommender.decoder import Reader
from ke_core.models.recommender.history import ENT, MAX_SIDE, TextCodec
from ke_core.models.recommender.search import SHORTLIST, repeats
from ke_core.models.recommender.sides import LEFT, RIGHT, Side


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
