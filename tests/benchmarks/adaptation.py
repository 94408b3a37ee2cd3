"""Ways to adapt SMD's base model, by F1 and seconds on some dev KBs: python -m tests.benchmarks.adaptation smd."""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ke_core.base import storage
from ke_core.corpora.smd import smd
from ke_core.corpora.source import locate
from ke_core.lm import network
from ke_core.lm.decoding import Responder
from ke_core.lm.tuning import tune
from ke_core.metrics.score import flatten
from ke_core.models import model_folder
from ke_core.models.finetuned import adapting
from ke_core.models.finetuned.own_kbs import merge_replies, own_kbs
from ke_core.relex.built_in import make_probes
from ke_core.templates.template import read_templates
from tasks.tracking.models import locate_model

TOP = {"dense_share": 1}
ALL = TOP | {"top_layers": 0, "wording_weight": 1, "learning_rate": 5e-4, "batch_tokens": 256, "table_shares": {}}
SHORT = TOP | {"tokens": 1333, "tokens_per_fact": 21}
TRIALS = {
    "unadapted": None,
    "all layers": ALL | {"tokens": 4000},
    "all layers, short": ALL | SHORT,
    "top layers": TOP,
    "top layers, short": SHORT,
    "LoRA, short": SHORT | {"lora_rank": 16, "learning_rate": 3e-3},
    "dense dialogues, short": SHORT | {"dense_share": 0.5},
    "Reptile, short": SHORT,
}
REPTILE_KBS, REPTILE_STEP = 24, 0.15


class Bench:
    def __init__(self, model, every):
        self.base, self.recipe = model, model_folder.read_manifest(model).recipe
        self.settings = locate("smd").recipe(self.recipe.name, {}).adapt
        self.corpus = locate("smd").read(self.recipe.kb)
        self.templates = read_templates(model / model_folder.TEMPLATES)
        chosen = list(own_kbs(self.corpus.splits["dev"]))[::every]
        self.corpus.splits["dev"] = [one for one in self.corpus.splits["dev"] if one.id in chosen]

    def adapt(self, base, own, changes):
        settings = self.settings.model_copy(update=changes)
        table, seed = own.as_table(self.corpus.kb), self.recipe.seed
        with tempfile.TemporaryDirectory() as folder:
            dialogues, probes = Path(folder, "dialogues"), Path(folder, "probes")
            storage.write_parquet(adapting.adaptation_dialogues(self.templates, table, settings, seed), dialogues)
            storage.write_parquet(make_probes([], seed), probes)
            return tune(
                base, dialogues, probes, self.recipe.model, settings, seed, adapting.token_budget(table, settings)
            )

    def measure(self, base, changes):
        dev, replies, started = self.corpus.splits["dev"], {}, time.perf_counter()
        for name, own in own_kbs(dev).items():
            model = base if changes is None else self.adapt(base, own, changes)
            replies[name] = Responder(model, self.recipe.evaluate.max_reply_tokens).reply(own.model_dump()["histories"])
        seconds, convert = (time.perf_counter() - started) / len(replies), smd.to_scored_form(self.corpus)
        said = [list(map(convert, one)) for one in merge_replies(dev, [[]] * len(dev), replies)]
        scores = flatten(smd.score(self.corpus, "dev", said))
        return scores | {"seconds_per_kb": round(seconds, 2), "kbs": len(replies), "replies": replies}

    def reptile(self, folder, changes):
        """The base model, moved a step toward its adaptation to each of some training KBs in turn."""
        (model, tokenizer), kbs = network.load(self.base), list(own_kbs(self.corpus.splits["train"]).values())
        for index in np.random.default_rng(0).permutation(len(kbs))[:REPTILE_KBS]:
            network.save(model, tokenizer, folder)
            if (goal := self.adapt(folder, kbs[index], changes)) != folder:
                for name, weight in goal[0].state_dict().items():
                    model.state_dict()[name].lerp_(weight, REPTILE_STEP)
        network.save(model, tokenizer, folder)
        return folder


def plot(results, path):
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, one), marker in zip(results.items(), "osD^vP*X", strict=False):
        f1 = one["entity_f1"]
        interval = [[f1 - one["entity_f1_low"]], [one["entity_f1_high"] - f1]]
        axes.errorbar(one["seconds_per_kb"], f1, interval, fmt=marker, elinewidth=0.6, label=name)
    axes.set(xlabel="seconds per KB", ylabel="entity F1, with its 95% interval", xlim=0, ylim=0)
    axes.set_title(f"Adapting to {one['kbs']} of SMD's dev KBs")
    axes.legend(loc="lower right", ncols=3)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.adaptation")
    parser.add_argument("model", help="the base model that ke run smd made")
    parser.add_argument("--every", type=int, default=10, help="take one dev KB in this many (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("adaptation.json"), help="trials already here are not redone")
    arguments = parser.parse_args()
    bench = Bench(locate_model(arguments.model), arguments.every)
    results = json.loads(arguments.out.read_text()) if arguments.out.exists() else {}
    for name in [name for name in TRIALS if name not in results]:
        with tempfile.TemporaryDirectory() as folder:
            base = bench.reptile(Path(folder), TRIALS[name]) if name.startswith("Reptile") else bench.base
            results[name] = bench.measure(base, TRIALS[name])
        arguments.out.write_text(json.dumps(results))
    for name, one in results.items():
        print(f"{name:40} {one['entity_f1']:6.2f} {one['seconds_per_kb']:6.2f} s")
    plot(results, arguments.out.with_suffix(".png"))


if __name__ == "__main__":
    main()
