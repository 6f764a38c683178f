"""Convert SmolLM2 (Llama architecture, bfloat16 safetensors) to 8-bit GGUF, without PyTorch."""

import json
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

from ...errors import SetupError

QUANTIZATION = gguf.GGMLQuantizationType.Q8_0

Tensor = NDArray[np.float32]


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    with closing(gguf.GGUFWriter(target, "llama")) as writer:
        _add_shape(writer, config)
        _add_vocabulary(writer, source)
        _add_weights(writer, config, source / "model.safetensors")
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_vocabulary(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(ids))]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)  # With the chat template.
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict[str, int], file: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in _read_tensors(file):
        if heads := rotary.get(name.split(".")[-2]):
            # Transformers rotates the two halves of a head; llama.cpp, adjacent pairs.
            halves = tensor.reshape(heads, 2, -1, tensor.shape[1])
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        gguf_name = names.get_name(name, try_suffixes=[".weight"])
        if gguf_name is None:
            raise SetupError(f"{file} has the unknown tensor {name}")
        if tensor.ndim == 1:
            writer.add_tensor(gguf_name, tensor)
        else:
            writer.add_tensor(
                gguf_name, gguf.quantize(tensor, QUANTIZATION), raw_dtype=QUANTIZATION
            )


def _read_tensors(file: Path) -> Iterator[tuple[str, Tensor]]:
    """A safetensors file is a header's length, the header as JSON, then the data."""
    raw = np.asarray(np.memmap(file, np.uint8, "r"))
    header_end = 8 + int(raw[:8].view("<u8")[0])
    header = json.loads(raw[8:header_end].tobytes())
    header.pop("__metadata__", None)
    for name, entry in header.items():
        if entry["dtype"] != "BF16":
            raise SetupError(f"{file} holds {name} as {entry['dtype']}, not BF16")
        start, end = entry["data_offsets"]
        # numpy has no bfloat16, which is the upper half of a float32.
        bits = raw[header_end + start : header_end + end].view("<u2").astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(entry["shape"])
