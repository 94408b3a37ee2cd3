import copy

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Tokenizer

from ke_core.lm import network
from ke_core.lm.name_tokens import add_name_tokens, retire_name_tokens
from tests.models import random_model

NAMES = ["Wood Oil 1 l", "Wood Oil 1 l (old)", "Rosé Oil 1 l", "Rosé"]


@pytest.fixture(params=["gpt2", "llama"])
def saved(request, tmp_path):
    tokenizer = GPT2Tokenizer().train_new_from_iterator([" ".join(NAMES)], 300, show_progress=False)
    model = random_model(request.param, tokenizer)
    before = model.get_input_embeddings().weight.clone()
    add_name_tokens(model, tokenizer, NAMES)
    assert torch.equal(model.get_input_embeddings().weight[: len(before)], before)
    network.save(model, tokenizer, tmp_path)
    return AutoModelForCausalLM.from_pretrained(tmp_path), AutoTokenizer.from_pretrained(tmp_path), len(before)


def test_only_whole_names_become_tokens_and_all_text_comes_back(saved):
    _, tokenizer, known = saved
    text = "Rosé, Rosé Oil 1 l's price, Wood Oil 1 l (old), wood oil 1l, Wood Oil 1 large, Wood Oil 2 l."
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert [tokenizer.decode(one) for one in ids if one >= known] == ["Rosé Oil 1 l", NAMES[1], "wood oil 1l"]


def test_the_spellings_of_one_name_start_equal_and_apart_from_other_names(saved):
    model, tokenizer, _ = saved
    ids = tokenizer.convert_tokens_to_ids(["Wood Oil 1 l", "wood oil 1 l", "wood oil 1l", "Rosé Oil 1 l"])
    for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
        first, *rest = layer.weight[ids]
        assert [torch.equal(first, other) for other in rest] == [True, True, False]


def test_a_retired_name_is_read_in_pieces_while_the_others_keep_their_tokens_and_it_can_return(tokenizer):
    model, tokenizer = random_model("gpt2", tokenizer), copy.deepcopy(tokenizer)
    pieces = tokenizer.encode(" night ferry")
    add_name_tokens(model, tokenizer, ["Night Ferry", "Quiet Pond"])
    old, kept = tokenizer.encode("night ferry"), tokenizer.encode("quiet pond")
    tokenizer = retire_name_tokens(model, tokenizer, ["Night Ferry"])
    assert (tokenizer.encode(" night ferry"), tokenizer.encode("quiet pond")) == (pieces, kept)
    add_name_tokens(model, tokenizer, ["Night Ferry", "Quiet Pond"])
    assert old[0] < tokenizer.encode("night ferry")[0] < model.get_input_embeddings().num_embeddings


def test_either_apostrophe_spells_a_name(tokenizer):
    model, tokenizer = random_model("gpt2", tokenizer), copy.deepcopy(tokenizer)
    add_name_tokens(model, tokenizer, ["Miller's Path"])
    (straight,), (curly,) = tokenizer.encode("miller's path"), tokenizer.encode("miller’s path")
    assert torch.equal(*model.get_input_embeddings().weight[[straight, curly]])
    assert len(retire_name_tokens(model, tokenizer, ["Miller's Path"]).encode("miller’s path")) > 1
