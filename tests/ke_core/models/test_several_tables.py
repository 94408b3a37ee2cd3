"""The tables are model-written."""

from ke_core import api

TABLES = {
    "tours": "name,fare,day\nOld Town Walk,$12,Monday\nRiver Cruise,$30,Friday\nGhost Bus,$18,Friday\n",
    "museums": "name,entrance fee,area\nToy House,$4,north\nClock Hall,$15,south\nSalt Works,$9,north\n",
}


def test_the_price_is_each_tables_own_whatever_its_label(tmp_path):
    (kb := tmp_path / "town").mkdir()
    for name, text in TABLES.items():
        (kb / f"{name}.csv").write_text(text)
    model = api.train(api.Setup(kb=kb), tmp_path / "model")
    expected = {
        "What is the cheapest tour?": "Old Town Walk ($12)",
        "What is the cheapest museum?": "Toy House ($4)",
        "Any tours over $20?": "found 1: River Cruise ($30)",
        "Any museums over $10?": "found 1: Clock Hall ($15)",
        "What is the entrance fee of Salt Works?": "Salt Works costs $9.",
        "What is the fare for Ghost Bus?": "Ghost Bus costs $18.",
    }
    replies = {question: api.Chat(model).say(question) for question in expected}
    assert {question: reply for question, reply in replies.items() if expected[question] not in reply} == {}
