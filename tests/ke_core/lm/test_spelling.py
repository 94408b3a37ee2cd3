import copy

import pytest
from transformers import AutoTokenizer

from ke_core.base.dialogue import assistant, user
from ke_core.base.errors import InputError
from ke_core.lm.encoding import Encoder, chat_template
from ke_core.lm.tokenizers import spelling_out


def test_only_the_codes_are_spelt_out_and_a_saved_tokenizer_still_does_so(tokenizer, tmp_path):
    spelling = spelling_out(copy.deepcopy(tokenizer), r"tea\d\d")
    spelling.chat_template = chat_template(False)
    spelling.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    assert [loaded.decode(one) for one in loaded.encode(" Tea42.")] == [" T", "e", "a", "4", "2", "."]
    assert loaded.encode(" black tea, tea423") == tokenizer.encode(" black tea, tea423")
    messages = [user("Is it tea42?"), assistant("It is tea42, a black tea.")]
    templated = loaded.apply_chat_template(messages, return_dict=False)
    assert Encoder(spelling).encode([messages], 99).ids.tolist() == templated


def test_a_faulty_pattern_is_named(tokenizer):
    with pytest.raises(InputError, match=r"spell_out='\['"):
        spelling_out(tokenizer, "[")
