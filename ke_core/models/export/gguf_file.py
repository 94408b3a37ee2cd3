"""A model as one file for llama.cpp, with a Modelfile for Ollama."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from safetensors.numpy import load_file

from ke_core.base.errors import InputError
from ke_core.models.export.ollama import modelfile
from ke_core.models.export.vocabulary import Vocabulary, of_finetuned, of_imprinted
from ke_core.models.imprint.english.alphabet import START
from ke_core.models.model_folder import LAYOUT

FILE = "model.gguf"
ARCHITECTURES = {"gpt2": gguf.MODEL_ARCH.GPT2, "llama": gguf.MODEL_ARCH.LLAMA}
CONVOLUTIONS = ("c_attn.weight", "c_proj.weight", "c_fc.weight")
"""GPT-2 stores these transposed."""
F32, BF16, Q8_0 = (gguf.GGMLQuantizationType[name] for name in ("F32", "BF16", "Q8_0"))

Tensors = dict[str, np.ndarray]


def write_gguf(model: Path, out: Path, name: str, licence: str) -> None:
    config, is_imprinted = json.loads((model / "config.json").read_bytes()), (model / LAYOUT).exists()
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if config["model_type"] not in ARCHITECTURES or rope.get("rope_type", "default") != "default":
        raise InputError(f"Only GPT-2 and plain Llama models are written as GGUF, and this is {config['model_type']}.")
    tensors = {name: weights for path in model.glob("*.safetensors") for name, weights in load_file(path).items()}
    vocabulary = (of_imprinted if is_imprinted else of_finetuned)(model, config)
    writer = gguf.GGUFWriter(out / FILE, config["model_type"])
    writer.add_name(name)
    writer.add_license(licence)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    layers = (_describe_gpt2 if config["model_type"] == "gpt2" else _describe_llama)(writer, config | rope)
    _add_vocabulary(writer, vocabulary, [token.row for token in vocabulary.tokens].index(config["eos_token_id"]))
    # With bf16 weights, llama.cpp rounds the states too, and a compiled model's must be exact.
    is_compiled = "reply_openings" in config
    file_type = "ALL_F32" if is_compiled else "MOSTLY_BF16" if is_imprinted else "MOSTLY_Q8_0"
    writer.add_file_type(gguf.LlamaFileType[file_type])
    never = json.loads((model / LAYOUT).read_bytes())["blocks"]["never"][0] if is_compiled else None
    names = gguf.get_tensor_name_map(ARCHITECTURES[config["model_type"]], layers)
    for part, weights in _rearranged(tensors, config, vocabulary, never):
        is_packed = weights.ndim == 2 and weights.shape[1] % 32 == 0 and "wpe" not in part
        kind = F32 if is_compiled or not is_packed else Q8_0 if not is_imprinted or _is_learnt(part, config) else BF16
        stored = names.get_name(part, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(str(stored), _packed(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    (out / "Modelfile").write_text(
        modelfile(FILE, vocabulary.ollama_template, config.get("reply_tokens", 150)), encoding="utf-8"
    )


def _is_learnt(name: str, config: dict[str, Any]) -> bool:
    """What was written holds codes that must match exactly, in sizes that Q8_0's 16-bit scales cannot span."""
    return name.startswith(tuple(f"model.layers.{number}." for number in range(config["reader_layers"])))


def _packed(weights: np.ndarray, kind: gguf.GGMLQuantizationType) -> np.ndarray:
    if kind == BF16:
        return np.ascontiguousarray(weights, ml_dtypes.bfloat16).view(np.uint8)
    return gguf.quantize(np.ascontiguousarray(weights, np.float32), kind)


def _describe_gpt2(writer: gguf.GGUFWriter, config: dict[str, Any]) -> int:
    writer.add_block_count(config["n_layer"])
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(config.get("n_inner") or 4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    return config["n_layer"]


def _describe_llama(writer: gguf.GGUFWriter, config: dict[str, Any]) -> int:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    for add_size in (writer.add_key_length, writer.add_value_length, writer.add_rope_dimension_count):
        add_size(config["head_dim"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    return config["num_hidden_layers"]


def _add_vocabulary(writer: gguf.GGUFWriter, vocabulary: Vocabulary, end: int) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(vocabulary.splitting)
    writer.add_token_list([token.text for token in vocabulary.tokens])
    writer.add_token_types([token.kind for token in vocabulary.tokens])
    writer.add_token_merges(vocabulary.merges)
    writer.add_bos_token_id(end)
    writer.add_eos_token_id(end)
    writer.add_add_bos_token(False)
    writer.add_chat_template(vocabulary.chat_template)
    writer.add_sampling_temp(0)


def _rearranged(
    tensors: Tensors, config: dict[str, Any], vocabulary: Vocabulary, never: int | None
) -> Iterator[tuple[str, np.ndarray]]:
    """`never` is the dimension by which a compiled model rules out a token that is only read."""
    for name, weights in tensors.items():
        if name.endswith(("wte.weight", "embed_tokens.weight", "lm_head.weight")):
            weights = weights[[token.row for token in vocabulary.tokens]]
            if never is not None:
                weights[[token.is_only_read for token in vocabulary.tokens], never] = weights[START, never]
        elif name.endswith(CONVOLUTIONS):
            weights = weights.T
        elif name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp turns neighbouring dimensions together.
            halves = weights.reshape(-1, 2, config["head_dim"] // 2, weights.shape[1])
            weights = halves.swapaxes(1, 2).reshape(weights.shape)
        yield name, weights
