"""A compiled model says what the interpreter does, for random queries over random tables."""

import json

import httpx
import pytest
import torch
import transformers

from ke_core.models.export.gguf_file import write_gguf
from ke_core.models.export.vocabulary import of_imprinted
from ke_core.models.imprint.english import phrases
from tests.forced import Forced
from tests.serving import WITHOUT_SELECTORS, llama_server


@pytest.fixture(scope="module")
def forced(tmp_path_factory):
    return Forced(tmp_path_factory.mktemp("forced"), 90, seed=0)


@pytest.mark.parametrize(("rows", "seed"), [(30, 1), (700, 2)])
def test_replies_equal_the_interpreters(tmp_path, rows, seed):
    forced = Forced(tmp_path, rows, seed)
    queries = [forced.query() for _ in range(100)]
    assert forced.replies(queries) == list(map(forced.interpreter.reply, queries))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_stock_transformers_agrees_or_asks_for_float32(forced, dtype):
    model, queries = transformers.AutoModelForCausalLM.from_pretrained(forced.model, dtype=dtype), forced.sample(2)
    for query in queries:
        prompt = forced.prompt(query)
        tokens = model.generate(torch.tensor([prompt]), do_sample=dtype != torch.float16, temperature=0.8)[
            0, len(prompt) :
        ].tolist()
        expected = forced.interpreter.reply(query) if dtype == torch.float32 else phrases.LOAD_IN_FLOAT32
        assert forced.decoder.text_of(tokens) == expected


@pytest.mark.slow
def test_llama_cpp_agrees(forced, tmp_path):
    write_gguf(forced.model, tmp_path, "forced", "mit")
    tokens = of_imprinted(forced.model, json.loads((forced.model / "config.json").read_bytes())).tokens
    numbers = {token.row: number for number, token in reversed(list(enumerate(tokens)))}
    queries = forced.sample(3)
    body = {"prompt": [[numbers[token] for token in forced.prompt(query)] for query in queries], "temperature": 0}
    with llama_server(tmp_path) as address:
        written = httpx.post(f"{address}/completion", json=body, timeout=240, trust_env=False).json()
    replies = [one["content"].translate(WITHOUT_SELECTORS).strip() for one in written]
    assert replies == list(map(forced.interpreter.reply, queries))
