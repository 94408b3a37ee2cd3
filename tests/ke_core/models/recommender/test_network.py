import random
from dataclasses import replace

import pytest
import torch

from ke_core.base.dialogue import Dialogue
from ke_core.models.recommender.decoder import Reader
from ke_core.models.recommender.history import (
    ENT,
    FIRST_ENTITY,
    LEFT,
    RESERVE,
    RIGHT,
    SUM,
    History,
    Side,
    Tree,
    entity_id,
    sides_of,
)
from ke_core.models.recommender.lessons import Stage, Teacher
from ke_core.models.recommender.linking import Linker
from tests import shop
from tests.helpers import dialogue
from tests.recommenders import shop_entities, untrained

LINKER = Linker([row["name"] for row in shop.ROWS])


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return untrained(tmp_path_factory.mktemp("recommender"), shop_entities(), **{"recommend.shortcut_passes": 1})


def history_of(network, one, context=512):
    return History(LINKER.link(one), network.wording, context)


def last_state(network, ids):
    """By the base model's own causal mask and positions."""
    decoder, entities = network.rightward, network.entities().vectors
    marks = {ENT: decoder.marks[0], SUM: decoder.marks[1]}
    inputs = [
        network.word_vectors[one]
        if one >= 0
        else marks[one]
        if one in marks
        else decoder.from_entity(entities[FIRST_ENTITY - one])
        for one in ids
    ]
    return decoder.body(inputs_embeds=torch.stack(inputs)[None]).last_hidden_state[0, -1]


def test_mentions_become_marks_and_their_entities_follow_the_utterance(network):
    wording, tree, backward = network.wording, Tree(), Tree()
    history = history_of(network, dialogue("Moss Dice or Salt Pages? [ENT]", "Try Salt Pages.", "Thanks", "Goodbye."))
    history.plant(tree, [3], whole=False)
    history.plant_reversed(backward, 3, 100)
    asked, said, thanks = (
        wording.tokens(["", " or ", "? [ent]"]),
        wording.tokens(["Try", "."]),
        wording.tokens(["thanks"]),
    )
    assert asked.count(ENT) == 2
    for ids, step in [(tree.ids, 1), (backward.ids, -1)]:
        reply = [*wording.reply_mark, *said[::step], wording.end, entity_id(0)]
        assert ids == [wording.end, *asked[::step], entity_id(5), entity_id(0), *reply, *thanks[::step]]


@pytest.mark.parametrize("context", [512, RESERVE + 30, RESERVE + 4])
def test_one_pass_equals_each_prefix_alone(network, context):
    chance, talks = random.Random(context), list(shop.dialogues(12, 5))
    messages = [[turn for talk in chance.sample(talks, 3) for turn in talk] for _ in range(3)]
    histories = [history_of(network, Dialogue("", one), context) for one in messages]
    lesson = Teacher(network.wording, context, 24).lesson(histories, Stage.JOINT)
    together = network.rightward(lesson.trees[RIGHT], network.entities().vectors)[lesson.summaries]
    alone = []
    for one, history in zip(messages, histories, strict=True):
        for turn in history.replies:
            tree = Tree()
            history_of(network, Dialogue("", one[: turn + 1]), context).plant(tree, [turn], whole=False)
            assert len(tree) <= context - RESERVE + 1
            alone.append(last_state(network, [*tree.ids, SUM]))
    torch.testing.assert_close(together, torch.stack(alone), atol=1e-4, rtol=1e-4)
    assert max(max(tree.positions) for tree in lesson.trees.values()) < context


def test_the_oldest_turns_go_first(network):
    tree, wording = Tree(), network.wording
    kept = [*wording.reply_mark, *wording.tokens(["Goodbye."]), wording.end, *wording.tokens(["thanks"])]
    history = history_of(network, dialogue("hello " * 9, "Goodbye.", "Thanks", "Goodbye."), RESERVE + len(kept) + 3)
    history.plant(tree, [3], whole=False)
    assert tree.ids == [wording.end, *kept]


@pytest.mark.parametrize("reply", ["You could try Moss Dice today.", "Moss Dice", "Moss Dice, you could try today."])
def test_teacher_forcing_meets_the_contexts_of_decoding(network, reply):
    history, entities = history_of(network, dialogue("Hello!", reply)), network.entities().vectors
    lesson = Teacher(network.wording, 512, 24).lesson([history], Stage.JOINT)
    sides = sides_of(history.dialogue[1].pieces, 0, network.wording)
    readers = {direction: Reader(decoder, entities) for direction, decoder in network.decoders.items()}
    ends = {
        RIGHT: history.plant(readers[RIGHT].tree, [1], whole=False)[1],
        LEFT: history.plant_reversed(readers[LEFT].tree, 1, 24),
    }
    branches = {direction: Side(readers[direction].tree, end, 5, direction) for direction, end in ends.items()}
    written, met = {RIGHT: [], LEFT: []}, {RIGHT: [], LEFT: []}
    for step in range(max(map(len, sides.values()))):
        for direction in (one for one in (RIGHT, LEFT) if step < len(sides[one])):
            node = branches[direction].advance(written[direction], written[-direction])
            met[direction].append(readers[direction].states([node])[0])
            written[direction].append(sides[direction][step])
    for direction, decoder in network.decoders.items():
        nodes, tokens = zip(*lesson.labels[direction][-len(sides[direction]) :], strict=True)
        assert list(tokens) == sides[direction]
        taught = decoder(lesson.trees[direction], entities)[list(nodes)]
        torch.testing.assert_close(taught, torch.stack(met[direction]), atol=1e-4, rtol=1e-4)


def test_the_loss_of_dialogues_together_is_the_sum_of_theirs(network):
    histories = [history_of(network, Dialogue("", one)) for one in shop.dialogues(3, 0)]
    teacher = Teacher(network.wording, 512, 24)
    for stage in Stage:
        apart = sum(network(teacher.lesson([history], stage)) for history in histories)
        assert float(network(teacher.lesson(histories, stage))) == pytest.approx(float(apart), rel=1e-4)


def test_each_entity_of_a_reply_is_a_target(network):
    history = history_of(network, dialogue("Hello!", "Try Moss Dice or Salt Pages."))
    both = Teacher(network.wording, 512, 24).lesson([history], Stage.SHORTCUT)
    assert both.targets == [[0, 5]]
    apart = sum(network(replace(both, targets=[[one]])) for one in (0, 5))
    assert float(network(both)) == pytest.approx(float(apart))


@pytest.mark.parametrize(
    ("reply", "mention", "learnt"),
    [
        ("Sure. Try @. It is good.", 0, "Sure. Try X. It is good."),
        ("Try @. It is good. Or else @! Bye.", 0, "Try X. It is good."),
        ("Try @. It is good. Or else @! Bye.", 1, "It is good. Or else X! Bye."),
        ("Have you seen @, @ or @?", 1, "Have you seen X?"),
        ('Try "@" (or not).', 0, 'Try "X" (or not).'),
        ("@ and @ are good.", 0, None),
        ("If you liked @, try @.", 1, None),
        ("so " * 60 + "@", 0, None),
    ],
)
def test_what_the_decoders_learn_of_a_reply(network, reply, mention, learnt):
    sides = sides_of(reply.split("@"), mention, network.wording)
    text = sides and network.wording.text([*sides[LEFT][-2::-1], ENT, *sides[RIGHT][:-1]], ["X"])
    assert text == learnt


def test_a_long_reply_loses_its_first_sentences(network):
    sides = sides_of(("Hello there. " * 30 + "Try @.").split("@"), 0, network.wording)
    text = network.wording.text([*sides[LEFT][-2::-1], ENT, *sides[RIGHT][:-1]], ["X"])
    assert (text.replace("Hello there. ", ""), len(text) < 200) == ("Try X.", True)
