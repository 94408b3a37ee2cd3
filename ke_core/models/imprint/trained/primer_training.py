"""Training the primer: `python -m ke_core.models.imprint.trained.primer_training`."""

import json
import random
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.torch import save_file

from ke_core.base.progress import progress_bar
from ke_core.base.settings import ImprintSettings, KBSettings, LaunchSettings, ModelSettings, TrainSettings
from ke_core.kb.read import read_kb
from ke_core.lm.launch import new_job
from ke_core.lm.muon import Muon
from ke_core.lm.schedule import rate_factor
from ke_core.lm.trainer import Optimiser, make_accelerator
from ke_core.models.imprint.reader.training import vocabulary
from ke_core.models.imprint.trained import primer
from ke_core.models.imprint.trained.blueprint import Blueprint
from ke_core.models.imprint.trained.drafting import make_blueprint
from ke_core.models.imprint.trained.lessons import Lesson, Teacher
from ke_core.models.imprint.trained.network import Reader
from ke_core.models.imprint.trained.reader import PASSES

SCHEMAS, STEPS, STEP_TOKENS, SCHEMAS_IN_A_STEP = 60, 6000, 1024, 2
HEADERS = {
    "amount": """price, price, price, cost, fee, budget, rent, revenue, sales, salary, year, duration, distance, weight,
        height, size, capacity, rating, stock, strength, age, calories, voltage, pages""",
    "category": """type, type, type, category, category, genre, flavour, origin, city, region, state, country,
        departure, destination, day, colour, material, brand, author, cuisine, language, status, size, section, season,
        finish, level, plan""",
    "code": "shelf, aisle, address, postcode, phone, email, website, barcode",
    "date": "date added, release date, start time, arrival time",
    "list": "features, ingredients, sizes, topics",
    "yes_no": "vegan, in stock, has parking, waterproof, organic",
    "text": "description, opening hours",
}
CELLS = {
    "amount": "{}0",
    "date": "2020-01-1{}",
    "list": "one; kind{}",
    "code": "A{}",
    "text": "Some words, part {}.",
    "category": "kind{}",
}


def made_up_schema(rng: random.Random, folder: Path) -> Blueprint:
    pool = [(header.strip(), kind) for kind, headers in HEADERS.items() for header in headers.split(",")]
    kinds = dict(
        [*rng.sample([pool[0], ("type", "category")], rng.randint(0, 2)), *rng.sample(pool, rng.randint(3, 7))]
    )
    cells = {
        header: [CELLS[kind].format(row % 4) if kind in CELLS else ("yes", "no")[row % 2] for row in range(12)]
        for header, kind in kinds.items()
    }
    pl.DataFrame({"name": [f"Thing {letter}" for letter in "ABCDEFGHIJKL"], **cells}).write_csv(folder / "kb.csv")
    settings = KBSettings.model_validate({"fact_columns": list(kinds), "kinds": kinds})
    return make_blueprint(read_kb(folder / "kb.csv", settings), [], {})[0]


class SharedReaders(torch.nn.Module):
    """Readers of many schemas, which have their layers in common, and each row that means the same."""

    def __init__(self, words: torch.Tensor, blueprints: list[Blueprint], settings: ImprintSettings) -> None:
        super().__init__()
        self._readers = [Reader(words[:1], blueprint, settings.width, settings.layers) for blueprint in blueprints]
        self.body = Reader(words, blueprints[0], settings.width, settings.layers)
        self._names = list(map(primer.row_names, blueprints))
        self.rows: dict[str, list[str]] = {}
        for matrix in self._names[0]:
            rows = {
                name: row
                for reader, names in zip(self._readers, self._names, strict=True)
                for name, row in zip(names[matrix], getattr(reader, matrix).data, strict=True)
            }
            self.rows[matrix] = list(rows)
            setattr(self.body, matrix, torch.nn.Parameter(torch.stack(list(rows.values()))))

    def forward(self, schema: int, lessons: list[Lesson]) -> torch.Tensor:
        weights = dict(self.body.named_parameters()) | dict(self.body.named_buffers())
        for matrix, names in self._names[schema].items():
            weights[matrix] = weights[matrix][list(map(self.rows[matrix].index, names))]
        return torch.func.functional_call(self._readers[schema], weights, (lessons,))


def main() -> None:
    rng, settings = random.Random(0), ImprintSettings()
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        blueprints = [made_up_schema(rng, Path(scratch)) for _ in range(SCHEMAS)]
    fields = {"model": ModelSettings(base=settings.base), "train": TrainSettings(), "imprint": settings, "seed": 0}
    job = new_job(LaunchSettings(), Path(), Path(), corpus_file=None, dialogues_file="", **fields)
    tokenizer, words, axes = vocabulary(job, [])
    teachers = [Teacher(blueprint, tokenizer, seed) for seed, blueprint in enumerate(blueprints)]
    readers = SharedReaders(words, blueprints, settings)
    muon = partial(Muon, stacks=readers.body.layers.parameters())
    optimiser = Optimiser(readers, make_accelerator("fp32"), 1, 0.9, muon)

    def batch_of(schema: int) -> tuple[int, list[Lesson]]:
        lessons: list[Lesson] = []
        while sum(len(lesson.tokens) for lesson in lessons) < STEP_TOKENS / SCHEMAS_IN_A_STEP:
            lessons.append(teachers[schema].lesson())
        return schema, lessons

    def take_step(batches: list[tuple[int, list[Lesson]]], rate: float) -> torch.Tensor:
        labels = sum(len(lesson.labels) for _, lessons in batches for lesson in lessons)
        return optimiser.descend(lambda model, part: model(*batches[part[0]]), np.ones(len(batches)), labels, rate)

    pool = [batch_of(number % SCHEMAS) for number in range(STEPS * SCHEMAS_IN_A_STEP // PASSES)]
    order = [batch for _ in range(PASSES) for batch in rng.sample(pool, len(pool))]
    with progress_bar("Training", total=STEPS) as bar:
        for step in range(STEPS):
            batches = order[step * SCHEMAS_IN_A_STEP :][:SCHEMAS_IN_A_STEP]
            loss = take_step(batches, settings.learning_rate * rate_factor(step, STEPS, job))
            bar.set_postfix(loss=f"{loss:.3f}", refresh=False)
            bar.update()
    weights = {name: tensor.data.cpu() for name, tensor in readers.body.named_parameters()}
    weights["projection"] = axes.T @ weights["projection"]
    notes = {"settings": settings.model_dump(include={"base", "width", "layers"}), "rows": readers.rows}
    save_file({name: tensor.half() for name, tensor in weights.items()}, primer.FILE, {"notes": json.dumps(notes)})


if __name__ == "__main__":
    main()
