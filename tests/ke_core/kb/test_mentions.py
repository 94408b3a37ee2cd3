import pytest

from ke_core.base.mentions import MentionFinder, Value

VALUES = [
    "Rose",
    "Rose Cottage",
    "C.B 2, 1 A.B",
    "4.5",
    "45",
    "-3",
    "Mug (large)",
    "C++",
    "S",
    "moderate",
    "東京",
    "$9",
]
FINDER = MentionFinder([Value("any", text) for text in VALUES], adverbs=True)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("ROSE  cottage, or the Rose", [("ROSE  cottage", "Rose Cottage"), ("Rose", "Rose")]),
        ("roses and primrose", []),
        ("Try Rose. Cottage pie is good", [("Rose", "Rose")]),
        ("at cb21ab.", [("cb21ab", "C.B 2, 1 A.B")]),
        ("rated 4.5 by 45", [("4.5", "4.5"), ("45", "45")]),
        ("4, 5 or 4 5", []),
        ("-3, not 3 or 1-3", [("-3", "-3")]),
        ("a mug (large)!", [("mug (large)", "Mug (large)")]),
        ("C, or c++", [("c++", "C++")]),
        ("it's size S", [("S", "S")]),
        ("moderately priced", [("moderately", "moderate")]),
        ("私は東京に", [("東京", "東京")]),
        ("$9.50 or $9.", [("$9", "$9")]),
    ],
)
def test_mentions(text, found):
    assert [(text[one.start : one.end], one.values[0].text) for one in FINDER.find(text)] == found
