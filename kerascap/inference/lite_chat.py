"""Captioning with a `smolvlm-tags` model through LiteRT. Nothing here imports TensorFlow."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kerascap.data.images import load_image
from kerascap.formats.arrays import read_arrays
from kerascap.formats.calibration import Evidence
from kerascap.formats.model_folder import ModelFolder
from kerascap.formats.search import IMPOSSIBLE, Caption, Search
from kerascap.inference.attention_maps import AttentionMap
from kerascap.inference.candidates import Writer, best_caption
from kerascap.inference.lite_search import Steps, beam_searches
from kerascap.litert.llama import LiteLlama, cached_tokens, joined
from kerascap.litert.siglip import photo_vector
from kerascap.litert.smolvlm import LiteSmolVLM
from kerascap.litert.workers import BATCH, side_by_side
from kerascap.tags.tagger import Tagger
from kerascap.text.chat import TAGS
from kerascap.text.repeats import repeating_tokens

_ADAPTER = "decoder.safetensors"
_MOST_HYPOTHESES = 16  # of a batch's photos, as each step adds them all to its cache


class _State(NamedTuple):
    cache: np.ndarray  # which the hypotheses of a batch share
    places: tuple[int, ...]  # of this one's tokens in it
    written: tuple[int, ...]


def chat_writer(
    base: LiteSmolVLM, model: LiteLlama, cache: np.ndarray, last: np.ndarray, block_repeats: bool
) -> Writer:
    """It goes on from `cache`. The start token stands for `last`, a token's embedding."""
    words, steps = base.vocabulary, _steps(base, model, last[None], block_repeats)

    def step(state: _State, token: int) -> tuple[np.ndarray, _State]:
        [found] = steps([state], [token])
        return found

    return Writer(step, _first_states([cache])[0], words.special, words.decode, steps)


def _first_states(caches: Sequence[np.ndarray]) -> list[_State]:
    cache, places = joined(caches)
    return [_State(cache, tuple(own), ()) for own in places]


def _steps(base: LiteSmolVLM, model: LiteLlama, last: np.ndarray, block_repeats: bool) -> Steps:
    """`last` [texts, width] is what the first step reads."""
    words, start = base.vocabulary, base.vocabulary.special.start

    def steps(states: Sequence[_State], tokens: Sequence[int]) -> list[tuple[np.ndarray, _State]]:
        x = last if start in tokens else base.llama.embeddings(list(tokens))
        known, found = cached_tokens(states[0].cache), []
        rows, _, cache = model.branch(x, states[0].cache, [state.places for state in states])
        for place, (logits, state, token) in enumerate(
            zip(rows, states, tokens, strict=True), known
        ):
            written = () if token == start else (*state.written, token)
            logits[words.special.banned] = IMPOSSIBLE
            logits[repeating_tokens(words, written) if block_repeats else []] = IMPOSSIBLE
            found.append((logits, _State(cache, (*state.places, place), written)))
        return found

    return steps


class LiteChat:
    """The model in `stored`, on its `base`."""

    def __init__(self, stored: ModelFolder, base: LiteSmolVLM) -> None:
        about = stored.about
        self._base, self._options, self._tagger = base, about.networks["decoder"], Tagger(TAGS)
        self._domain = stored.domain
        self._model = base.adapted(
            about.checksums[_ADAPTER][:16], partial(read_arrays, stored.path / _ADAPTER)
        )

    def describe_images(self, images: Sequence[Any], search: Search) -> list[Caption]:
        size = min(BATCH, max(_MOST_HYPOTHESES // search.beam, 1))
        describe = partial(self._describe_batch, search=search)
        with closing(side_by_side(describe, images, size)) as results:
            return [result() for result in results]

    def start_writing(self, image: Any, search: Search) -> tuple[Caption, Writer]:
        writer = chat_writer(self._base, self._model, *self._read(image), search.block_repeats)
        return best_caption(writer, search), writer

    def evidence(self, image: Any) -> Evidence:
        vector = photo_vector(load_image(image, self._base.preset.size))
        familiarity = float(self._domain.familiarity(vector[None])[0]) if self._domain else 1.0
        return self._tagger.nouns.evidence(vector)._replace(familiarity=familiarity)

    def attention_maps(self, image: Any, caption: str) -> list[AttentionMap]:
        base, maps, (cache, last) = self._base, [], self._read(image)
        for token in base.vocabulary.encode(caption):
            _, attention, cache = self._model.read(last[None], cache)
            cells = attention[0, base.image_tokens].reshape(base.preset.side, -1)
            maps.append(AttentionMap(base.vocabulary.decode([token]), cells / cells.sum()))
            [last] = base.llama.embeddings([token])
        return maps

    def _describe_batch(self, images: Sequence[Any], search: Search) -> list[Caption]:
        base, words = self._base, self._base.vocabulary
        pixels = [load_image(image, base.preset.size) for image in images]  # any error comes first
        caches, last = zip(*map(self._read, pixels), strict=True)
        steps = _steps(base, self._model, np.stack(last), search.block_repeats)
        found = beam_searches(steps, _first_states(caches), search, words.special)
        return [Caption(words.decode(best.tokens), best.log_prob) for best in found]

    def _read(self, image: Any) -> tuple[np.ndarray, np.ndarray]:
        """The cache of the image and the prompt, but for its last token; and that token."""
        base, pixels = self._base, load_image(image, self._base.preset.size)
        prompt = base.vocabulary.prompt(self._options["prompt"], self._tagger.tags(pixels))
        x = base.embedded(pixels, prompt)
        reader = self._model if self._options["adapt_prefix"] else base.language_model
        return reader.read(x[:-1]).cache, x[-1]
