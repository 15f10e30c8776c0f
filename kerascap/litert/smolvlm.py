"""SmolVLM as it was published, in int8."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from kerascap.encoders.checkpoints import CONFIG
from kerascap.encoders.lookup import find_preset, smolvlm_folder
from kerascap.encoders.revisions import encoder_revision
from kerascap.encoders.tensors import Tensors
from kerascap.formats.llama import LlamaCheckpoint
from kerascap.formats.model_folder import EncoderSpec
from kerascap.litert import towers
from kerascap.litert.graph import Graph, Tensor
from kerascap.litert.llama import LiteLlama
from kerascap.litert.runner import Arrays, ImageRunner
from kerascap.text.chat import ChatVocabulary


class LiteSmolVLM:
    """The base model of a decoder with that `encoder`. `weights` stands in for its download.

    Attributes:
        image_tokens: where those stand in what `embedded` gives.
    """

    def __init__(self, encoder: EncoderSpec, weights: Path | None = None) -> None:
        folder = smolvlm_folder(encoder.name, weights)
        encoder.check_revision(encoder_revision(encoder.name, weights))
        self._key, self.preset = f"smolvlm-{encoder.revision}", find_preset(encoder.name, weights)
        self._config, self._tensors = json.loads((folder / CONFIG).read_bytes()), Tensors(folder)
        self.llama = LlamaCheckpoint(self._config["text_config"], self._tensors, "model.text_model")
        self.vocabulary = ChatVocabulary(folder)
        start = len(self.vocabulary.template()[0])
        self.image_tokens = slice(start, start + self.preset.side**2)

    def embedded(
        self, pixels: np.ndarray, prompt: list[int], opening: Sequence[int] = ()
    ) -> np.ndarray:
        """[tokens, width]: the image and the prompt, and the answer's `opening`."""
        before, between, after = self.vocabulary.template()
        texts = map(self.llama.embeddings, (before, [*between, *prompt, *after, *opening]))
        return np.concatenate([next(texts), self._tower.features(pixels), next(texts)])

    @cached_property
    def language_model(self) -> LiteLlama:
        return self.adapted("base", None)

    def adapted(self, key: str, adapter: Callable[[], Arrays] | None) -> LiteLlama:
        return LiteLlama(self.llama, f"{self._key}-{key}", adapter)

    @cached_property
    def _tower(self) -> ImageRunner:
        def build(graph: Graph) -> dict[str, Tensor]:
            return {"features": towers.smolvlm(graph, self.preset, self._tensors, self._config)}

        return ImageRunner("the image encoder", f"{self._key}-{self.preset.size}", build)
