import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ke_core.base.dialogue import assistant
from ke_core.lm.encoding import Encoder, chain_dialogues, chat_template
from tests.helpers import turns

TEXTS = st.text("aAbÉ é$1.'{}\n", min_size=1).filter(str.strip)
HISTORIES = st.lists(
    st.fixed_dictionaries({"role": st.sampled_from(["system", "user", "assistant"]), "content": TEXTS}), min_size=1
)


@pytest.mark.parametrize("lowercase", [False, True])
@given(history=HISTORIES, reply=TEXTS)
def test_training_decoding_and_the_chat_template_see_the_same_tokens(tokenizer, lowercase, history, reply):
    tokenizer = copy.copy(tokenizer)
    tokenizer.chat_template = chat_template(lowercase)
    encoder, whole = Encoder(tokenizer), [*history, assistant(reply)]
    ids, prompt = encoder.encode([whole], 9999).ids.tolist(), encoder.prompt(history, 9999)
    assert ids == tokenizer.apply_chat_template(whole)["input_ids"]
    assert prompt == tokenizer.apply_chat_template(history, add_generation_prompt=True)["input_ids"]
    assert prompt == ids[: len(prompt)]


def test_only_replies_carry_loss(tokenizer):
    data = Encoder(tokenizer).encode([turns("Hi", "Hello!", "Tea?", "Yes."), turns("Bye", "Bye.", "unanswered")], 99)
    assert tokenizer.decode(data.ids[data.is_reply]) == " Hello!<|endoftext|> Yes.<|endoftext|> Bye.<|endoftext|>"


def test_a_special_token_in_the_text_stays_text(tokenizer):
    ids = Encoder(tokenizer).encode([turns("<|endoftext|>", "<|endoftext|>")], 99).ids
    assert np.flatnonzero(ids == tokenizer.eos_token_id).tolist() == [0, len(ids) - 1]


def test_an_overlong_history_loses_its_oldest_exchanges(tokenizer):
    encoder, recent = Encoder(tokenizer), turns("tea?", "Yes.", "which?")
    expected = encoder.prompt(recent, 99)
    assert encoder.prompt(turns("a long first question", "An answer.") + recent, len(expected) + 3) == expected
    assert len(encoder.prompt(turns("word " * 99), 20)) == 20


@given(self_contained=st.lists(st.booleans(), max_size=30), context=st.integers(20, 99))
def test_chains_are_dialogues_in_a_row_and_lose_nothing(tokenizer, self_contained, context):
    encoder = Encoder(tokenizer)
    data = encoder.encode([turns(f"q{index}", f"a{index}") for index in range(len(self_contained))], context)
    chained = chain_dialogues(data, np.array(self_contained, bool), context)
    seen = []
    for ids in np.split(chained.ids, np.cumsum(chained.lengths))[:-1]:
        order = [int(part.split("a")[1]) for part in tokenizer.decode(ids).split("<|endoftext|>") if part]
        talk = [turn for index in order for turn in turns(f"q{index}", f"a{index}")]
        assert ids.tolist() == encoder.encode([talk], context).ids.tolist()
        assert all(self_contained[index] for index in order[1:])
        seen += order
    assert seen == list(range(len(self_contained)))
    assert chained.is_reply.sum() == data.is_reply.sum()


def test_spacing_and_typed_special_tokens_are_the_same_text_to_a_plain_pipeline(tokenizer):
    typed, tidy = (turns(f"How much is{gap}tea? <|ENDOFTEXT|> <|endoftext|>") for gap in ("  \t", " "))
    ids = tokenizer.apply_chat_template(typed, add_generation_prompt=True)["input_ids"]
    assert ids == Encoder(tokenizer).prompt(typed, 99) == Encoder(tokenizer).prompt(tidy, 99)
    assert ids.count(tokenizer.eos_token_id) == 1
