"""`ke generate --graph`, from start to exit, on a synthetic graph of OpenDialKG's full size, with an empty cache."""

import json
import os
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from tests.benchmarks.timing import ke
from tests.helpers import turns
from tests.truth.graph_checker import check

NODES, EDGES, RELATIONS, EXAMPLES, DIALOGUES = 100_000, 1_200_000, 680, 3000, 12_000


def synthetic_triples(random):
    """Objects and relations follow Zipf's law, which makes hubs."""

    def skewed(count, power):
        weights = np.arange(1, count + 1) ** -power
        return random.choice(count, 2 * EDGES, p=weights / weights.sum())

    drawn = zip(random.integers(NODES, size=2 * EDGES), skewed(RELATIONS, 1.3), skewed(NODES, 0.9), strict=True)
    distinct = list(dict.fromkeys((int(s), int(r), int(o)) for s, r, o in drawn if s != o))[:EDGES]
    return [(f"Node {s}", f"link_{r}", f"Node {o}") for s, r, o in distinct]


def walks(triples, random):
    """Dialogues that follow one to four edges, through hubs too."""
    near = defaultdict(list)
    for subject, _, target in triples:
        near[subject].append(target)
        near[target].append(subject)
    for _ in range(EXAMPLES):
        node, texts = triples[random.integers(EDGES)][0], []
        for _ in range(random.integers(1, 5)):
            texts += [f"What goes with {node}?", f"Try {(node := near[node][random.integers(len(near[node]))])}."]
        yield {"messages": turns(*texts)}


def measure():
    random = np.random.default_rng(0)
    triples = synthetic_triples(random)
    with tempfile.TemporaryDirectory() as folder:
        kb, dialogues = Path(folder, "graph.tsv"), Path(folder, "dialogues.jsonl")
        kb.write_text("\n".join(map("\t".join, triples)))
        dialogues.write_text("\n".join(map(json.dumps, walks(triples, random))))
        settings = [f"--set=generate.dialogues={DIALOGUES}", "--set=generate.drills_per_fact=0"]
        source = ["--kb", kb, "--graph", "--dialogues", dialogues]
        taken, memory, output = ke(
            "generate", *source, *settings, "--out", folder, "--json", env=os.environ | {"KE_HOME": folder}
        )
        assert check(kb, folder) == (DIALOGUES, [])
    sizes = {f"graph_{key}": json.loads(output)[key] for key in ("nodes", "edges", "templates")}
    largest = int(np.unique([target for _, _, target in triples], return_counts=True)[1].max())
    return sizes | {"graph_largest_hub": largest, "graph_seconds": taken, "graph_peak_gb": memory}
