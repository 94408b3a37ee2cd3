"""A recommender's choice among 100,000 entities, for one turn whose history is encoded. Random weights serve."""

import statistics
import tempfile
import time
from pathlib import Path

import torch

from ke_core.base.settings import RecommendSettings, RespondSettings
from ke_core.models.recommender.history import Cue
from ke_core.models.recommender.linking import Utterance
from ke_core.models.recommender.recommender import Recommender
from tests.recommenders import shop_entities, untrained

ENTITIES, TURNS = 100_000, 50


@torch.inference_mode()
def measure():
    with tempfile.TemporaryDirectory() as folder:
        rows = shop_entities(*(f"Item {number}" for number in range(ENTITIES)))[:ENTITIES]
        network = untrained(Path(folder), rows, **{"recommend.width": RecommendSettings().width})
        recommender = Recommender(Path(folder), RespondSettings(), 1)
    cue, milliseconds = Cue(dict.fromkeys(range(100), 1.0), {1: 1.0, 2: 0.5}, {3: 1.0}), []
    talk = [Utterance(bool(row % 2), ["I want a game like ", ""], [row]) for row in range(4)]
    for summary in torch.randn(TURNS, 1, network.word_vectors.shape[1]):
        start = time.perf_counter()
        recommender.choose(summary, [cue], [(talk, 3)])
        milliseconds.append(1000 * (time.perf_counter() - start))
    return {"choose_milliseconds": statistics.median(milliseconds), "choose_milliseconds_most": max(milliseconds)}
