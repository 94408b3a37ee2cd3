from dataclasses import replace

import pytest

from ke_core.delex.graph.delex import delex
from ke_core.delex.graph.pronouns import neutral
from ke_core.relex.examples import from_patterns
from ke_core.templates.cypher import parse
from tests.helpers import dialogue, graph_of, texts_of

CAST = {
    "Harbour Lights": ["Actor Amber", "Actor Birch"],
    "Salt Road": ["Actor Amber", "Actor Cedar"],
    "The Salt Road Home": ["Actor Cedar", "Actor Dune"],
    "Comet (Crime Film)": ["Actor Dune", "Actor Elder"],
    "Paper Moons": ["Actor Fern", "Actor Gorse"],
}
FILMS = graph_of(
    *(f"{film}|starred_actors|{actor}" for film, actors in CAST.items() for actor in actors),
    *(f"{actor}|gender|Female" for actors in CAST.values() for actor in actors),
    *(f"{film}|has_genre|Thriller" for film in ["Salt Road", "The Salt Road Home", "Comet (Crime Film)"]),
    "Night Ferry|has_genre|Thriller",
    "Paper Moons|written_by|Writer Hazel",
    "Quiet Pages|written_by|Writer Hazel",
    "Loose Leaves|written_by|Writer Ivy",
    "Paper Moons|directed_by|Writer Ivy",
)


def read(*texts, hub_degree=5, edges=()):
    source = replace(dialogue(*texts), annotation={"hints": {"edges": list(edges)}})
    templates, rejections = delex([source], FILMS, hub_degree)
    return (templates[0] if templates else None), (rejections[0].reason if rejections else "")


def facts(template):
    nodes = {bound["slot"]: bound["value"] for bound in template.binding}
    return {(nodes[subject], relation, nodes[target]) for subject, relation, target in parse(template.query).edges}


def filled(template):
    return {texts for part in from_patterns([template], FILMS, 60, 1, seed=0) for texts in texts_of(part)}


def test_a_dialogue_shaped_like_the_papers_table_a3_gives_its_pattern_and_comes_back():
    texts = (
        "Any movies similar to Harbour Lights?",
        "Sure, Salt Road has the same actor, Actor Amber.",
        "Is that the one with Actor Cedar?",
        "Yes, it is a Thriller that also stars Actor Cedar.",
        "I love Thrillers. Any suggestion?",
        "Actor Cedar also starred in The Salt Road Home.",
    )
    template, reason = read(*texts)
    paper = parse(
        "MATCH n1-[starred_actors]->n3, n2-[starred_actors]->n3, n2-[starred_actors]->n4, n6-[starred_actors]->n4, "
        "n2-[has_genre]->n5, n6-[has_genre]->n5 RETURN n1, n2, n3, n4, n5, n6"
    )
    assert (set(parse(template.query).edges), template.name_slots, reason) == (set(paper.edges), paper.returned, "")
    assert texts in filled(template)
    assert "Actor Dune also starred in Comet." in {one[-1] for one in filled(template)}


def test_a_short_name_finds_its_node():
    template, _ = read("Who is in Comet?", "Actor Elder is.")
    assert facts(template) == {("Comet (Crime Film)", "starred_actors", "Actor Elder")}


def test_an_unnamed_node_between_joins_the_pattern_but_not_its_results():
    template, _ = read("I liked Harbour Lights.", "Try Salt Road.")
    assert facts(template) == {(film, "starred_actors", "Actor Amber") for film in ("Harbour Lights", "Salt Road")}
    assert parse(template.query).returned == ["n1", "n2"]


def test_a_hub_joins_nodes_only_on_an_annotated_path():
    texts, path = (
        ("I like Actor Amber.", "Try Actor Fern."),
        [(f"Actor {one}", "gender", "Female") for one in ("Amber", "Fern")],
    )
    assert read(*texts) == (None, "no edge links a node to the others")
    assert facts(read(*texts, edges=path)[0]) == set(path)


def test_a_book_is_refilled_only_with_books():
    template, _ = read("Who wrote the book Quiet Pages?", "Writer Hazel did.")
    assert {texts[0] for texts in filled(template)} == {
        f"Who wrote the book {one}?" for one in ("Quiet Pages", "Loose Leaves")
    }


def test_a_film_that_is_called_a_book_gives_no_template():
    shelf = [
        f"Volume {number}|{fact}" for number in range(9) for fact in ("is-a|Book", "is-a|Work", "written_by|Writer Ivy")
    ]
    graph = graph_of(*("|".join(triple) for triple in FILMS.triples.rows()), *shelf)
    books = [dialogue("Who wrote the book Quiet Pages?", "Writer Hazel.")] * 20
    templates, (shortfall,) = delex([*books, dialogue("Who wrote the book Paper Moons?", "Writer Hazel.")], graph, 8)
    assert (len(templates), shortfall.word) == (20, "book")


def test_a_hub_said_as_a_plain_word_stays_and_constrains():
    template, _ = read("Is Salt Road good?", "It is a fine thriller with Actor Amber.", hub_degree=3)
    assert {texts[0][3:-6] for texts in filled(template)} == {"Salt Road", "The Salt Road Home", "Comet"}
    assert all("a fine thriller" in texts[1] for texts in filled(template))


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        ("It came out in 1999.", "not in the graph"),
        ("It was shot in Lisbon.", "not in the graph"),
        ("Amber is superb.", "not in the graph"),
        ("Actor Fern is in it too.", "no edge links"),
        ("She also starred in The Salt Road Home.", "no edge links"),
        ("See Harbour Lights, Actor Birch and Salt Road.", "of a list"),
        ("Actor Birch directed it.", "a verb claims"),
        ("Actor Birch is not famous.", "denies, counts or ranks"),
        ("It is their best.", "denies, counts or ranks"),
    ],
)
def test_a_template_ends_before_what_no_edge_explains(reply, reason):
    template, found = read("Who is in Harbour Lights?", f"Actor Amber is. {reply}")
    assert [turn["content"] for turn in template.messages] == ["Who is in {n1}?", "{n2} is."]
    assert reason in found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("He also plays {n1}, and his team likes him.", "They also play {n1}, and their team likes them."),
        ("Isn't she an actress? She's written it.", "Aren't they an actor? They've written it."),
        ("She was in it. I like her. Her books too.", "They were in it. I like them. Their books too."),
        ("He's good, he has tried, he always watches.", "They're good, they have tried, they always watch."),
        ("The shelf is theirs, this is it.", "The shelf is theirs, this is it."),
    ],
)
def test_pronouns_fit_anyone(text, expected):
    assert neutral(text) == expected
