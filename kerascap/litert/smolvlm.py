"""SmolVLM as it was published, in int8."""

import json
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from kerascap.encoders.checkpoints import CONFIG
from kerascap.encoders.lookup import find_preset, smolvlm_folder, weights_file
from kerascap.encoders.revisions import encoder_revision
from kerascap.encoders.tensors import Tensors
from kerascap.formats.llama import LlamaCheckpoint
from kerascap.formats.model_folder import EncoderSpec
from kerascap.litert import towers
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
        self._source, config = (encoder.name, weights), json.loads((folder / CONFIG).read_bytes())
        self.llama = LlamaCheckpoint(config["text_config"], Tensors(folder), "model.text_model")
        self.vocabulary = ChatVocabulary(folder)
        start = len(self.vocabulary.template()[0])
        self.image_tokens = slice(start, start + self.preset.side**2)

    def embedded(
        self, pixels: np.ndarray, prompt: list[int], opening: Sequence[int] = ()
    ) -> np.ndarray:
        """[tokens, width]: the image and the prompt, and the answer's `opening`."""
        before, between, after = self.vocabulary.template()
        texts = map(self.llama.embeddings, (before, [*between, *prompt, *after, *opening]))
        return np.concatenate([next(texts), self.tower.features(pixels), next(texts)])

    @cached_property
    def language_model(self) -> LiteLlama:
        return self.adapted("base", None)

    def adapted(self, key: str, adapter: Callable[[], Arrays] | None) -> LiteLlama:
        return LiteLlama(self.llama, f"{self._key}-{key}", adapter)

    @cached_property
    def tower(self) -> ImageRunner:
        return smolvlm_tower(*self._source)


def smolvlm_tower(name: str, weights: Path | None) -> ImageRunner:
    path, preset = Path(weights_file(name, weights) or ""), find_preset(name, weights)
    config = json.loads(((path if path.is_dir() else path.parent) / CONFIG).read_bytes())
    key = f"smolvlm-{encoder_revision(name, weights)}-{preset.size}"
    build = partial(towers.smolvlm, preset=preset, tensors=Tensors(path), config=config)
    return ImageRunner("the image encoder", key, build)
