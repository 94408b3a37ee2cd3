"""Checks generated dialogues against a file of triples, with none of the product's code.

python -m tests.truth.graph_checker TRIPLES FOLDER, where ke generate wrote FOLDER.
"""

import re
import sys
from pathlib import Path

import pyarrow.parquet

EDGE = re.compile(r"\((\w+).*?\)-\[:`?(.+?)`?\]->\((\w+)")


def read_triples(path):
    lines = Path(path).read_text(encoding="utf-8").lower().split("\n")
    return {tuple(" ".join(cell.split()) for cell in line.split("\t" if "\t" in line else ",")) for line in lines}


def faults(dialogue, template, triples):
    """Each edge of the query must be in the file, and each slot must say the node that those edges give it."""
    nodes = {}
    for (subject, relation, target), fact in zip(EDGE.findall(template["query"]), dialogue["facts"], strict=True):
        ends = nodes.setdefault(subject, fact["name"]), nodes.setdefault(target, fact["value"])
        if (ends[0].lower(), relation.lower(), ends[1].lower()) not in triples:
            yield f"no edge {ends[0]}, {relation}, {ends[1]}"
    if len(set(nodes.values())) < len(nodes):
        yield f"a node fills two slots: {nodes}"
    for turn, made in zip(template["messages"], dialogue["messages"], strict=True):
        rest = made["content"]
        for slot, forms in re.findall(r"\{(\w+)([^}]*)\}", turn["content"]):
            name = nodes[slot].split(" (")[0]
            _, found, rest = rest.partition(name[:-1] if "plural" in forms else name)
            if not found:
                yield f"{made['content']!r} does not say {name}"


def check(triples_file, folder):
    """The number of dialogues checked, and their faults."""
    templates, dialogues = (
        pyarrow.parquet.read_table(Path(folder, f"{name}.parquet")).to_pylist() for name in ("templates", "dialogues")
    )
    by_id = {one["template_id"]: one for one in templates if one["kind"] in ("example", "written")}
    filled, triples = [one for one in dialogues if one["template_id"] in by_id], read_triples(triples_file)
    return len(filled), [fault for one in filled for fault in faults(one, by_id[one["template_id"]], triples)]


if __name__ == "__main__":
    count, found = check(*sys.argv[1:])
    print(*found, f"{len(found)} faults in {count} dialogues", sep="\n")
    sys.exit(bool(found))
