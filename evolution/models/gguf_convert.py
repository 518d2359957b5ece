"""Turn the local model's published weights into the 8-bit file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np

_LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "shared_mlp.output_linear": "ffn_down",
}


def convert(source: Path, destination: Path) -> None:
    """Write a dense Granite model in the folder `source` as one Q8_0 GGUF file."""
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(destination, "granite")
    _describe_network(writer, config)
    _describe_tokenizer(writer, source, config)
    for name, weights in _renamed(_read_weights(source / "model.safetensors"), config).items():
        if weights.ndim == 1:
            writer.add_tensor(name, _as_float(weights))
        else:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quants.quantize(_as_float(weights), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _read_weights(path: Path) -> dict[str, np.ndarray]:
    # The safetensors package cannot give bfloat16 to NumPy, so the raw halves are mapped instead.
    with path.open("rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        header = json.loads(file.read(header_bytes))
    header.pop("__metadata__", None)
    start = 8 + header_bytes
    return {
        name: np.memmap(path, "<u2", "r", start + entry["data_offsets"][0], tuple(entry["shape"]))
        for name, entry in header.items()
    }


def _as_float(bfloat16: np.ndarray) -> np.ndarray:
    return (np.asarray(bfloat16).astype(np.uint32) << 16).view(np.float32)


def _renamed(weights: dict[str, np.ndarray], config: dict[str, Any]) -> dict[str, np.ndarray]:
    tensors = {
        "token_embd.weight": weights["model.embed_tokens.weight"],
        "output_norm.weight": weights["model.norm.weight"],
    }
    for layer in range(config["num_hidden_layers"]):
        prefix = f"model.layers.{layer}"
        block = {new: weights[f"{prefix}.{old}.weight"] for old, new in _LAYER_NAMES.items()}
        block["attn_q"] = _interleave(block["attn_q"], config["num_attention_heads"])
        block["attn_k"] = _interleave(block["attn_k"], config["num_key_value_heads"])
        fused = weights[f"{prefix}.shared_mlp.input_linear.weight"]
        block["ffn_gate"], block["ffn_up"] = np.split(fused, 2)
        tensors |= {f"blk.{layer}.{name}.weight": tensor for name, tensor in block.items()}
    return tensors


def _interleave(rows: np.ndarray, heads: int) -> np.ndarray:
    # llama.cpp rotates neighbouring rows; the published weights pair a head's two halves.
    return rows.reshape(heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["shared_intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_attention_scale(config["attention_multiplier"])
    writer.add_embedding_scale(config["embedding_multiplier"])
    writer.add_residual_scale(config["residual_multiplier"])
    writer.add_logit_scale(config["logits_scaling"])


def _describe_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    tokens = {
        number: (text, gguf.TokenType.NORMAL)
        for text, number in tokenizer["model"]["vocab"].items()
    }
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    ordered = [tokens[number] for number in range(config["vocab_size"])]
    merges = tokenizer["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("dbrx")
    writer.add_token_list([text for text, _ in ordered])
    writer.add_token_types([kind for _, kind in ordered])
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_pad_token_id(config["pad_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text(encoding="utf-8"))
