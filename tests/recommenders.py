"""An untrained recommender, for what must hold whatever the weights are."""

import polars as pl
import torch

from ke_core.base import storage
from ke_core.base.dialogue import Dialogue
from ke_core.base.recipes import make_recipe
from ke_core.lm.launch import new_job
from ke_core.models.recommender.features import write_features
from ke_core.models.recommender.files import ENTITIES
from ke_core.models.recommender.linking import Linker
from ke_core.models.recommender.reranker import fit_reranker
from ke_core.models.recommender.train import build
from tests import shop


def untrained(folder, rows, seed=0, **settings):
    """Saved in the folder, and returned. The rows have a name, a type and a text."""
    recipe = make_recipe("tiny", {"method": "recommend"} | settings)
    storage.write_parquet(pl.DataFrame(rows), folder / ENTITIES)
    write_features(folder, "hashed", 64, None)
    settings = {"model": recipe.model, "train": recipe.train, "recommend": recipe.recommend, "seed": seed}
    job = new_job(
        recipe.launch, folder, folder, corpus_file=None, dialogues_file="", catalogue_folder=str(folder), **settings
    )
    linker = Linker([row["name"] for row in rows[: len(shop.ROWS)]])
    torch.manual_seed(seed)
    network, _ = build(job, dialogues := [linker.link(Dialogue("", one)) for one in shop.dialogues(40, 0)])
    fit_reranker(folder, dialogues, [], folder, seed)
    with torch.no_grad():  # A new model hardly heeds its input, and its heads start at zero.
        for name, weight in network.named_parameters():
            if weight.ndim > 1 and not name.startswith("entities"):
                weight.normal_(std=0.3)
    network.save(folder)
    return network.eval().requires_grad_(False)


def shop_entities(*more_names):
    rows = [*shop.ROWS, *({"name": name, "type": "book"} for name in more_names)]
    return [{"name": row["name"], "type": row["type"], "text": " ".join(row.values())} for row in rows]
