"""The model to train: loading it, trimming its output layer, and saving it as a standard one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
import transformers
from safetensors import SafetensorError
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ke_core.base.errors import InputError
from ke_core.lm.encoding import chat_template
from ke_core.lm.hub import hub_options
from ke_core.lm.job import SCRATCH, WORD_LEVEL, Job
from ke_core.lm.portable import make_portable
from ke_core.lm.tokenizers import of_pieces, of_words, spelling_out

DEFAULT_CONTEXT = 2048
DEFAULT_REPLY_TOKENS = 150
NO_CODE = {"trust_remote_code": False}

Loaded = tuple[PreTrainedModel, PreTrainedTokenizerBase]


def load(folder: Path) -> Loaded:
    transformers.logging.disable_progress_bar()
    try:
        model = AutoModelForCausalLM.from_pretrained(folder, use_safetensors=True, **NO_CODE)
        return model, AutoTokenizer.from_pretrained(folder, **NO_CODE)
    except (OSError, ValueError, SafetensorError) as error:
        raise _unloadable(str(folder), error) from error


def _unloadable(what: str, error: Exception) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"{what} cannot be loaded as a causal LM, from safetensors and without its own code: {cause}")


def load_base(job: Job, texts: Iterable[str], layers: int | None = None) -> Loaded:
    """`texts` make the vocabulary of a model from scratch. Of a pretrained one, only the first `layers` are kept."""
    if job.model.base in SCRATCH:
        tokenizer = of_words(texts) if job.model.base == WORD_LEVEL else of_pieces(texts)
        ends = dict.fromkeys(["bos_token_id", "eos_token_id"], tokenizer.eos_token_id)
        config = tuned(
            AutoConfig.for_model(vocab_size=len(tokenizer), **ends, **SCRATCH[job.model.base]), job.model.dropout
        )
        model = AutoModelForCausalLM.from_config(config)
    else:
        try:
            options = hub_options(job.model.base)
            config = tuned(AutoConfig.from_pretrained(job.model.base, **options), job.model.dropout)
            if layers:
                config.num_hidden_layers = min(layers, config.num_hidden_layers)
            tokenizer = AutoTokenizer.from_pretrained(job.model.base, **options)
            model = AutoModelForCausalLM.from_pretrained(
                job.model.base, config=config, dtype=torch.float32, use_safetensors=True, **options
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise _unloadable(f"{'imprint' if job.imprint else 'model'}.base={job.model.base!r}", error) from error
    if tokenizer.eos_token is None:
        raise InputError(f"model.base={job.model.base!r} has no end-of-text token to end a reply with.")
    if job.model.spell_out:
        tokenizer = spelling_out(tokenizer, job.model.spell_out)
    tokenizer.chat_template = chat_template(job.model.lowercase)
    tokenizer.pad_token = tokenizer.eos_token
    return model, tokenizer


def context_tokens(model: PreTrainedModel) -> int:
    return getattr(model.config, "max_position_embeddings", None) or DEFAULT_CONTEXT


def trim_head(model: PreTrainedModel, tokens: torch.Tensor, freeze_inputs: bool) -> None:
    """Give the model an output layer of its own, for these tokens alone."""
    model.config.tie_word_embeddings = False
    _replace_head(model, {name: rows[tokens] for name, rows in model.get_output_embeddings().state_dict().items()})
    # Frozen, the words of the training text stay near their synonyms, which users will type.
    model.get_input_embeddings().requires_grad_(not freeze_inputs)


def restore_head(model: PreTrainedModel, tokens: torch.Tensor) -> None:
    """Widen a trimmed output layer again. Every other token scores the mean, so it is never the likeliest."""
    size = model.get_input_embeddings().num_embeddings
    weights = {}
    for name, rows in model.get_output_embeddings().state_dict().items():
        weights[name] = rows.mean(0).expand(size, *rows.shape[1:]).clone()
        weights[name][tokens] = rows
    _replace_head(model, weights)
    model.config.learnt_tokens = tokens.tolist()


def learnt_tokens(model: PreTrainedModel) -> torch.Tensor:
    """The tokens that a restored output layer was trimmed to."""
    if hasattr(model.config, "learnt_tokens"):
        return torch.tensor(model.config.learnt_tokens)
    # Format 1 did not store them, but gave all the other tokens one row.
    rows = model.get_output_embeddings().weight.detach()
    is_learnt = (rows != rows[rows[:, 0].mode().indices]).any(1)
    return is_learnt.nonzero()[:, 0] if (~is_learnt).sum() > 1 else torch.arange(len(rows))


@torch.no_grad()
def admit_tokens(model: PreTrainedModel, learnt: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Both sets, sorted. A new token's row starts as its embedding, moved as far as training moved the others."""
    rows, embeddings = model.get_output_embeddings().weight, model.get_input_embeddings().weight
    new = wanted[~torch.isin(wanted, learnt)]
    rows[new] = embeddings[new] + (rows[learnt] - embeddings[learnt]).mean(0)
    return torch.cat([learnt, new]).sort().values


def freeze_below(model: PreTrainedModel, top_layers: int) -> None:
    """Leave the output layer and the top feed-forward parts to learn. The backward pass then ends above the rest."""
    parts = [module for name, module in model.named_modules() if name.endswith((".mlp", ".feed_forward"))]
    if not parts:
        raise InputError("This model's feed-forward parts were not found. Set top_layers to 0.")
    model.requires_grad_(False)
    for part in parts[-top_layers:]:
        part.requires_grad_(True)
    model.get_output_embeddings().requires_grad_(True)


@contextmanager
def low_rank(model: PreTrainedModel, rank: int) -> Iterator[None]:
    """Inside, only LoRA matrices and the output layer learn. They are merged at the end. Rank 0 changes nothing."""
    if not rank:
        yield
        return
    from peft import LoraConfig, get_peft_model

    transposed = any(isinstance(layer, transformers.Conv1D) for layer in model.modules())
    wrapped = get_peft_model(
        model, LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear", fan_in_fan_out=transposed)
    )
    model.get_output_embeddings().requires_grad_(True)
    yield
    wrapped.merge_and_unload()


def save(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    ends = dict.fromkeys(["eos_token_id", "pad_token_id"], tokenizer.eos_token_id)
    model.generation_config = GenerationConfig(do_sample=False, max_new_tokens=DEFAULT_REPLY_TOKENS, **ends)
    model.config.task_specific_params = None  # GPT-2's would make a pipeline sample.
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    make_portable(folder)


def _replace_head(model: PreTrainedModel, weights: dict[str, torch.Tensor]) -> None:
    size, width = weights["weight"].shape
    head = torch.nn.Linear(width, size, bias="bias" in weights, device="meta")
    head.load_state_dict(weights, assign=True)
    model.set_output_embeddings(head)


def tuned(config: AutoConfig, dropout: bool) -> AutoConfig:
    for name, value in config.to_dict().items():
        if value == "gelu_new":
            setattr(config, name, "gelu")  # What it approximates, to within 0.0005, in one much faster kernel.
        elif not dropout and isinstance(value, float) and name.endswith(("pdrop", "dropout")):
            setattr(config, name, 0.0)
    return config
