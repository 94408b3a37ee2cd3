"""A token for each row's name.

Piece by piece, names that share words are learnt many times more slowly and are mixed up, and a model answers about an
unknown name as if it were the known one that starts the same.
"""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from transformers import AddedToken, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ke_core.lm.dataset import read_batches
from ke_core.lm.job import Job

MAX_NAMES = 20_000
"""Past this many, their tokens would slow every step."""
BEFORE_UNIT = re.compile(r"(?<=\d) (?=[^\W\d])")


def names_to_add(job: Job) -> list[str]:
    if not job.model.name_tokens:
        return []
    facts = (batch["fact"] for batch in read_batches(job.probes_file, ["fact"]))
    names = list(dict.fromkeys(name for batch in facts for name in batch.field("name").to_pylist()))
    return names if len(names) <= MAX_NAMES else []


def _as_typed(name: str) -> list[str]:
    """In lower case, with "500ml" for "500 ml", and with either apostrophe."""
    spacings = name.lower(), BEFORE_UNIT.sub("", name.lower())
    return [*spacings, *(re.sub("['’]", apostrophe, text) for text in spacings for apostrophe in "'’")]


@torch.no_grad()
def add_name_tokens(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, names: list[str]) -> None:
    """All spellings of a name get tokens that start out equal."""
    # One word may be a common one, and a byte-level decoder garbles its accents.
    present = tokenizer.get_added_vocab()
    names = [name for name in names if " " in name and name.lower() not in present]
    if not names:
        return
    pieces = tokenizer([f" {name}" for name in names], add_special_tokens=False, split_special_tokens=True)["input_ids"]
    owners = {text: number for number, name in enumerate(names) for text in _as_typed(name)}
    owners |= {text: number for number, name in enumerate(names) for text in (name.lower(), name)}
    owners = {text: number for text, number in owners.items() if text not in present}
    known = len(tokenizer)
    tokenizer.add_tokens([AddedToken(text, single_word=True, normalized=False) for text in owners])
    model.resize_token_embeddings(max(len(tokenizer), model.config.vocab_size), mean_resizing=False)
    # The mean of a name's pieces is nearly its neighbours'. Rare tokens set it apart, at a scale that the model knows.
    marks = torch.randint(known // 2, known, (len(names), 4))
    for rows in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
        means = torch.stack([rows[ids].mean(0) for ids in pieces])
        starts = means + (rows[marks] - rows[known // 2 : known].mean(0)).sum(1) / 2
        rows[tokenizer.convert_tokens_to_ids(list(owners))] = starts[list(owners.values())]


@torch.no_grad()
def retire_name_tokens(
    model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, names: Sequence[str]
) -> PreTrainedTokenizerBase:
    """A tokenizer that reads these names piece by piece again, like any unknown one. The model stops writing them."""
    forms = {form for name in names if " " in name for form in (name, *_as_typed(name))}
    retired = {number for text, number in tokenizer.get_added_vocab().items() if text in forms}
    if not retired:
        return tokenizer
    rows = model.get_output_embeddings().weight
    rows[sorted(retired)] = rows.mean(0)
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        stored = json.loads((path := Path(folder, "tokenizer.json")).read_bytes())
        for token in stored["added_tokens"]:
            if token["id"] in retired:  # Renamed, because later tokens must keep their numbers.
                token["content"] = f"<|retired-{token['id']}|>"
        path.write_text(json.dumps(stored))
        return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
