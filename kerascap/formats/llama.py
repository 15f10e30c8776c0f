"""A Llama-style language model, as a checkpoint of transformers holds it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Matrices that read the same input are one.
MATRICES = {
    "attention_in": ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"),
    "attention_out": ("self_attn.o_proj",),
    "mlp_in": ("mlp.gate_proj", "mlp.up_proj"),
    "mlp_out": ("mlp.down_proj",),
}
_NORMS = {"attention_norm": ("input_layernorm",), "mlp_norm": ("post_attention_layernorm",)}


class LlamaCheckpoint:
    """Of a transformers `config`, and `tensors` whose names begin with `scope`."""

    def __init__(self, config: Mapping[str, Any], tensors: Any, scope: str) -> None:
        rotary = {**config, **(config.get("rope_parameters") or {})}
        if rotary.get("rope_scaling") or rotary.get("rope_type", "default") != "default":
            raise ValueError("it scales its rotary positions")
        self.width = config["hidden_size"]
        # A config may leave out what equals the default of transformers.
        self.depth = config.get("num_hidden_layers", 32)
        self.heads = config.get("num_attention_heads", 32)
        self.key_heads = config.get("num_key_value_heads") or self.heads
        self.head_size = config.get("head_dim") or self.width // self.heads
        self.epsilon = config.get("rms_norm_eps", 1e-6)
        steps = np.arange(0, self.head_size, 2) / self.head_size
        self.frequencies = (rotary.get("rope_theta", 1e4) ** -steps).astype(np.float32)
        self._tensors, self._scope = tensors, scope
        self._embeddings = f"{scope}.embed_tokens.weight"

    def block(self, n: int) -> dict[str, np.ndarray]:
        """Its two norms' gains, and its `MATRICES` as [out, in]."""
        scope = f"{self._scope}.layers.{n}"
        return {
            name: np.concatenate([self._tensors[f"{scope}.{part}.weight"] for part in parts])
            for name, parts in (_NORMS | MATRICES).items()
        }

    def embeddings(self, tokens: list[int] | None = None) -> np.ndarray:
        """Those of `tokens`, or all."""
        tensors, name = self._tensors, self._embeddings
        return tensors[name] if tokens is None else tensors.rows(name, tokens)

    def final_norm(self) -> np.ndarray:
        return self._tensors[f"{self._scope}.norm.weight"]

    def head(self) -> np.ndarray:
        """[vocabulary, width]."""
        untied = "lm_head.weight" in self._tensors.names
        return self._tensors["lm_head.weight" if untied else self._embeddings]
