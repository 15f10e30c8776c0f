"""SmolVLM as a base model: one download holds its encoder, vocabulary and language model."""

import json
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakValueDictionary

import tensorflow as tf
from safetensors import SafetensorError

from kerascap.encoders.checkpoints import CONFIG
from kerascap.encoders.lookup import smolvlm_folder
from kerascap.encoders.tensors import Tensors
from kerascap.errors import InputError
from kerascap.features.base_model import BaseModel, Operations
from kerascap.formats.llama import LlamaCheckpoint
from kerascap.layers.llama import Llama
from kerascap.text.chat import ChatVocabulary
from kerascap.text.vocabulary import PRETRAINED, Vocabulary

_PROMPT_TOKENS = 15  # about
_LOADED: WeakValueDictionary[tuple[object, ...], Llama] = WeakValueDictionary()


class SmolVLM(BaseModel):
    """A model folder on it has only the decoder's adapter."""

    tokenizers = (PRETRAINED,)
    is_pretrained = True
    untrained_warning = ""

    @cached_property
    def folder(self) -> Path:
        return smolvlm_folder(self.name, self.weights)

    @cached_property
    def vocabulary(self) -> ChatVocabulary:
        return ChatVocabulary(self.folder)

    def language_model(self, dtype: str) -> Llama:
        """All decoders on one base share its weights."""
        key = self.folder, tf.distribute.get_strategy(), dtype
        if (model := _LOADED.get(key)) is None:
            try:
                config, tensors = self._config["text_config"], Tensors(self.folder)
                checkpoint = LlamaCheckpoint(config, tensors, "model.text_model")
                model = _LOADED[key] = Llama(checkpoint, dtype)
            except (KeyError, ValueError, SafetensorError) as error:
                raise InputError(
                    f"{self.folder} holds no SmolVLM that kerascap can read: {error}. Use the "
                    "files as they are published."
                ) from error
        return model

    def new_vocabulary(
        self, captions: Iterable[str], tokenizer: str, min_count: int | None
    ) -> Vocabulary:
        return self.vocabulary

    def load_vocabulary(self, folder: Path, tokenizer: str) -> Vocabulary:
        vocabulary = self.vocabulary
        self.check_weights()
        return vocabulary

    def save_vocabulary(self, vocabulary: Vocabulary, folder: Path) -> None:
        """It comes with the download."""

    def decoder_arguments(self) -> dict[str, Any]:
        return {"base": self.name, "base_weights": self.weights and str(self.weights)}

    def operations(self, tokens: int = 0) -> Operations:
        tensors, side = Tensors(self.folder), self.preset.side
        patches = (self.preset.size // self._config["vision_config"]["patch_size"]) ** 2
        tower, blocks, head = (
            2 * tensors.count(part)
            for part in ("vision_model", "text_model.layers", "embed_tokens")
        )
        return Operations(patches * tower, (side**2 + _PROMPT_TOKENS) * blocks, blocks + head)

    def without_encoder(self, cause: str) -> NoReturn:
        raise InputError(f"The {cause}, and this decoder reads no others. Drop --features.")

    @classmethod
    def applicable(cls, defaults: dict[str, Any]) -> dict[str, Any]:
        return {}

    @property
    def _config(self) -> dict[str, Any]:
        return json.loads((self.folder / CONFIG).read_bytes())
