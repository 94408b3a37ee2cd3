import pytest
from transformers import GPT2Tokenizer

from ke_core.lm.encoding import chat_template


@pytest.fixture(scope="session")
def tokenizer(demo):
    texts = [" " + turn["content"] for source in demo.splits["train"] for turn in source.messages]
    tokenizer = GPT2Tokenizer().train_new_from_iterator(texts, 500, show_progress=False)
    tokenizer.chat_template, tokenizer.pad_token, tokenizer.padding_side = (
        chat_template(False),
        tokenizer.eos_token,
        "left",
    )
    return tokenizer
