from types import SimpleNamespace

import pytest

from ke_core.models.imprint.trained import stock


@pytest.mark.parametrize(
    ("label", "topic"),
    [
        ("destination", "destination"),
        ("home nation", "country"),
        ("capacity", "size"),
        ("coffee", None),
        ("parent", None),
        ("monthly rent", "price"),
        ("weekday", "day"),
        ("telephone", "phone"),
    ],
)
def test_a_label_finds_its_topic_by_the_start_of_a_word(label, topic):
    column = SimpleNamespace(label=label, kind="category" if topic == "day" else "amount")
    assert stock.topic_of(column) == stock.read("topics").get(topic, {})
