import csv
import json

import pytest

from ke_core.base.errors import InputError
from ke_core.corpora import opendialkg
from ke_core.corpora.opendialkg import EntityMatcher, hop_precision
from ke_core.corpora.source import locate
from ke_core.metrics.score import flatten
from tests.helpers import dialogue, graph_of


@pytest.fixture
def source(tmp_path):
    """Made-up files in OpenDialKG's form."""

    def chat(sender, message):
        return {"type": "chat", "sender": sender, "message": message}

    path = {
        "type": "action",
        "sender": "assistant",
        "metadata": {"path": [1, [["writer ivy", "~wrote", "Loose Leaves"]], ""]},
    }
    remark = {"type": "action", "sender": "user", "metadata": {"text": "hurry"}}
    talk = [chat("user", "I like  Writer Ivy"), remark, path, chat("assistant", "Try Loose Leaves.")]
    with (tmp_path / opendialkg.DIALOGUES).open("w", newline="") as stream:
        csv.writer(stream).writerows([["Messages"], *([json.dumps(one)] for one in [*[talk] * 20, [], talk[:1]])])
    (tmp_path / opendialkg.TRIPLES).write_text(
        "Loose Leaves\twrote\tWriter Ivy\nWriter Ivy\t~wrote\tLoose Leaves\n\twrote\tWriter Ivy\n"
    )
    (tmp_path / opendialkg.ENTITIES).write_text("Loose Leaves\n\nWriter Ivy")
    return locate("opendialkg", data=tmp_path)


def test_the_split_is_fixed_and_paths_are_hints_or_input(source):
    corpus = source.read(source.recipe("cpu", {}).kb)
    assert {split: len(dialogues) for split, dialogues in corpus.splits.items()} == {"train": 16, "dev": 2, "test": 2}
    assert (
        corpus.splits["test"][0].hints["edges"] == corpus.kb.triples.rows() == [("Loose Leaves", "wrote", "Writer Ivy")]
    )
    with_paths = source.read(source.recipe("cpu", {"method": "kb_input", "seed": 5}).kb)
    assert [one.id for one in with_paths.splits["test"]] == [one.id for one in corpus.splits["test"]]
    assert [turn["content"] for turn in with_paths.splits["test"][0].histories()[0]] == [
        "I like Writer Ivy",
        "Writer Ivy ~wrote Loose Leaves",
    ]


@pytest.mark.parametrize("setting", ["kb.as_input", "kb.graph"])
def test_a_setting_that_a_source_would_ignore_is_refused(setting):
    with pytest.raises(InputError, match=setting):
        locate("demo").recipe("cpu", {setting: True})


def test_the_matcher_follows_the_authors():
    find = EntityMatcher(["The Dark", "The Dark Knight", "Up", "2012", "12", "Author", "night", "Irony"])
    assert find("the author of THE DARK KNIGHT grew up in 2012, ironyless") == {"the dark knight", "2012", "irony"}


def test_precision_counts_two_hops_and_oov_only_what_training_never_named():
    graph = graph_of("Start|r|Hop One", "Hop One|r|Hop Two", "Hop Two|r|Hop Three", "Other|r|Aside")
    training, asked = [dialogue("Start?", "Hop One.")], dialogue("Start?", "Aside.")
    replies = ["Hop One and Hop Two.", "Hop Three and Aside.", "No idea.", "Hop Three."]
    dialogues = [asked, asked, asked, dialogue("Hello", "Hop Three.")]
    scores = flatten(hop_precision([[one] for one in replies], dialogues, training, graph, list(graph.degrees)))
    assert (scores["precision"], scores["oov_precision"]) == (50, 33.33)
