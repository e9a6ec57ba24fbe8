"""This module converts a Whisper checkpoint for CTranslate2, whose own converter needs PyTorch."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors.numpy import load_file
from tokenizers import Tokenizer

_COPIED_FILES = ("tokenizer.json", "preprocessor_config.json")


def convert(file: Callable[[str], Path], destination: Path) -> None:
    """Writes the model to `destination` with 8-bit weights. `file` finds a source file by name."""
    sizes, generation = (
        json.loads(file(name).read_bytes()) for name in ("config.json", "generation_config.json")
    )
    for name in _COPIED_FILES:
        shutil.copyfile(file(name), destination / name)
    spec = WhisperSpec(
        num_encoder_layers=sizes["encoder_layers"],
        num_encoder_heads=sizes["encoder_attention_heads"],
        num_decoder_layers=sizes["decoder_layers"],
        num_decoder_heads=sizes["decoder_attention_heads"],
    )
    weights = _Weights(load_file(file("model.safetensors")), "model.")
    _fill_encoder(spec.encoder, weights / "encoder")
    _fill_decoder(spec.decoder, weights / "decoder")

    tokenizer = Tokenizer.from_file(str(destination / "tokenizer.json"))
    spec.register_vocabulary([tokenizer.id_to_token(n) for n in range(sizes["vocab_size"])])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
    spec.validate()
    spec.optimize(quantization="int8")
    spec.save(str(destination))


class _Weights:
    """Weights are the tensors of one module of the network. `/` selects a submodule."""

    def __init__(self, tensors: dict[str, Any], prefix: str) -> None:
        self._tensors = tensors
        self._prefix = prefix

    def __truediv__(self, name: str | int) -> "_Weights":
        return _Weights(self._tensors, f"{self._prefix}{name}.")

    @property
    def weight(self) -> Any:
        return self._tensors[f"{self._prefix}weight"].astype(np.float32)

    @property
    def bias(self) -> Any:
        """Returns the bias, or zeros for the attention's key projection, which has none."""
        bias = self._tensors.get(f"{self._prefix}bias", np.zeros(len(self.weight)))
        return bias.astype(np.float32)


def _fill_encoder(encoder: Any, weights: _Weights) -> None:
    _fill_linear(encoder.conv1, weights / "conv1")
    _fill_linear(encoder.conv2, weights / "conv2")
    _fill_stack(encoder, weights)


def _fill_decoder(decoder: Any, weights: _Weights) -> None:
    decoder.embeddings.weight = decoder.projection.weight = (weights / "embed_tokens").weight
    _fill_stack(decoder, weights)
    for number, layer in enumerate(decoder.layer):
        block = weights / "layers" / number
        cross, (query, key_and_value, output) = block / "encoder_attn", layer.attention.linear
        _fill_norm(layer.attention, block / "encoder_attn_layer_norm")
        _fill_linear(query, cross / "q_proj")
        _fill_linear(key_and_value, cross / "k_proj", cross / "v_proj")
        _fill_linear(output, cross / "out_proj")


def _fill_stack(stack: Any, weights: _Weights) -> None:
    """Fills the layers that the encoder and the decoder have in common."""
    stack.position_encodings.encodings = (weights / "embed_positions").weight
    _fill_norm(stack, weights / "layer_norm")
    for number, layer in enumerate(stack.layer):
        block = weights / "layers" / number
        inner, (inputs, output) = block / "self_attn", layer.self_attention.linear
        _fill_norm(layer.self_attention, block / "self_attn_layer_norm")
        _fill_linear(inputs, inner / "q_proj", inner / "k_proj", inner / "v_proj")
        _fill_linear(output, inner / "out_proj")
        _fill_norm(layer.ffn, block / "final_layer_norm")
        _fill_linear(layer.ffn.linear_0, block / "fc1")
        _fill_linear(layer.ffn.linear_1, block / "fc2")


def _fill_norm(owner: Any, weights: _Weights) -> None:
    owner.layer_norm.gamma, owner.layer_norm.beta = weights.weight, weights.bias


def _fill_linear(linear: Any, *fused: _Weights) -> None:
    """Fills a layer from one module, or from several that CTranslate2 fuses into one."""
    linear.weight = np.concatenate([each.weight for each in fused])
    linear.bias = np.concatenate([each.bias for each in fused])
