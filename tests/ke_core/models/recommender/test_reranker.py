"""The reranker, on KE dialogues from a made-up catalogue."""

import random

import polars as pl
import pytest

from ke_core.base import storage
from ke_core.base.errors import InputError
from ke_core.models.recommender.features import write_features
from ke_core.models.recommender.files import ENTITIES
from ke_core.models.recommender.ke_dialogues import WORDINGS, Customers
from ke_core.models.recommender.linking import Utterance
from ke_core.models.recommender.precedents import Precedents
from ke_core.models.recommender.reranker import Reranker, fit_reranker

GENRES, MAKERS = (
    ["western", "comedy", "horror", "musical"],
    [f"Studio {word}" for word in "Oak Elm Ash Yew Fir".split()],
)
CELLS = [(genre, maker) for genre in GENRES for maker in MAKERS for _ in range(3)]


def stock(folder, cells, first=0):
    names = [f"Reel {number}" for number in range(first, first + len(cells))]
    texts = [f"{name} | genre: {genre} | maker: {maker}" for name, (genre, maker) in zip(names, cells, strict=True)]
    storage.write_parquet(pl.DataFrame({"name": names, "type": "film", "text": texts}), folder / ENTITIES)
    write_features(folder, "hashed", 64, None)
    return Customers(names, ["film"] * len(names), texts, 0)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    customers = stock(folder := tmp_path_factory.mktemp("reranker"), CELLS)
    fit_reranker(folder, [], [customers.dialogue() for _ in range(400)], folder, 0)
    return folder


def best(reranker, text):
    return int(reranker.scores([([Utterance(False, [text], [])], 1)]).argmax())


def test_the_catalogue_alone_teaches_it_to_offer_what_is_asked_for(folder):
    reranker = Reranker(folder)
    for genre, maker in dict.fromkeys(CELLS):
        assert CELLS[best(reranker, f"Tonight it has to be a {genre}, made at {maker}")] == (genre, maker)


def test_it_passes_over_what_is_not_wanted(folder):
    reranker = Reranker(folder)
    offered = {cells: CELLS[best(reranker, f"{cells[1]} would do. I can't stand {cells[0]}")] for cells in CELLS[::3]}
    assert [cells for cells, (genre, maker) in offered.items() if genre == cells[0] or maker != cells[1]] == []


def test_an_entity_that_an_update_adds_is_offered(folder, tmp_path):
    for path in folder.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    stock(tmp_path, cells := [*CELLS[10:], ("thriller", "Studio Larch")], first=10)
    assert best(Reranker(tmp_path), "A thriller from Studio Larch?") == len(cells) - 1


def test_a_ke_dialogue_offers_nothing_twice_and_only_what_was_asked_for(tmp_path):
    customers = stock(tmp_path, CELLS)
    plain = {wording.format(value=genre, value_label="genre", type="film", types="films"): genre
             for wording in WORDINGS["one"] for genre in GENRES}  # fmt: skip
    checked = 0
    for dialogue in (customers.dialogue() for _ in range(300)):
        named = [row for turn in dialogue for row in turn.entities]
        assert len(named) == len(set(named))
        for request, reply in zip(dialogue[::2], dialogue[1::2], strict=True):
            if genre := plain.get(request.pieces[0]):
                assert CELLS[reply.entities[0]][0] == genre
                checked += 1
    assert checked > 30


def test_precedents_follow_their_entities_into_another_order(tmp_path):
    customers, names = stock(tmp_path, CELLS), [f"Reel {number}" for number in range(len(CELLS))]
    before = Precedents.of([customers.dialogue() for _ in range(20)], [], len(names))
    before.save(tmp_path, names)
    order = random.Random(0).sample(range(len(names)), 40)
    after = Precedents.load(tmp_path, [names[row] for row in order])
    assert (after.moments.named.toarray() == before.moments.named.toarray()[:, order]).all()
    assert (after.moments.wanted != before.moments.wanted).nnz == 0 < after.moments.named.nnz


def test_a_model_without_one_says_so(tmp_path):
    with pytest.raises(InputError, match="made without one"):
        Reranker(tmp_path)
