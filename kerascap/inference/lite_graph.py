"""The three signatures of a TFLite file, in static shapes.

Whatever the decoder, its context travels as one vector and its memory as another, so a client
needs to know nothing of either and cannot swap two parts.
"""

import keras
import tensorflow as tf

from kerascap.formats.search import Search
from kerascap.inference.captioner import Captioner
from kerascap.inference.stepping import StaticSteps
from kerascap.layers.network import Tensors
from kerascap.search.step import without_empty_caption


class Packing:
    """Between named tensors of one row, like `example`'s, and float32 [1, width]."""

    def __init__(self, example: Tensors) -> None:
        self.parts = {name: (part.shape, part.dtype) for name, part in sorted(example.items())}
        self.sizes = [shape.num_elements() for shape, _ in self.parts.values()]

    def spec(self, name: str) -> tf.TensorSpec:
        return tf.TensorSpec([1, sum(self.sizes)], name=name)

    def pack(self, tensors: Tensors) -> tf.Tensor:
        rows = [
            tf.reshape(tf.cast(tensors[name], tf.float32), [1, size])
            for name, size in zip(self.parts, self.sizes, strict=True)
        ]
        return tf.concat(rows, axis=1)

    def unpack(self, vector: tf.Tensor) -> Tensors:
        tensors, start = {}, 0
        for (name, (shape, dtype)), size in zip(self.parts.items(), self.sizes, strict=True):
            tensors[name] = tf.cast(
                tf.reshape(tf.slice(vector, [0, start], [1, size]), shape), dtype
            )
            start += size
        return tensors


def lite_archive(model: Captioner, search: Search) -> keras.export.ExportArchive:
    decoder, size, special = model.decoder, model.encoder.size, model.vocabulary.special
    steps, max_length = StaticSteps(decoder, model.vocabulary, search), search.max_length
    contexts, memories = map(Packing, steps.start(decoder.blank_features()))

    def encode(image: tf.Tensor) -> Tensors:
        context, memory = steps.start(features := model.encode_pixels(image))
        packed = {"context": contexts.pack(context), "state": memories.pack(memory)}
        return packed | model.run_evidence(features)

    def step(context: tf.Tensor, state: tf.Tensor, token: tf.Tensor) -> Tensors:
        logits, memory = steps.step(contexts.unpack(context), memories.unpack(state), token)
        return {"logits": logits, "next_state": memories.pack(memory)}

    def caption(image: tf.Tensor) -> Tensors:
        start = encode(image)

        def extend(
            time: tf.Tensor, state: tf.Tensor, token: tf.Tensor, tokens: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            after = step(start["context"], state, token)
            logits = without_empty_caption(after["logits"], time, special.end)
            token = tf.argmax(logits, 1, tf.int32)
            tokens += (token - special.pad) * tf.cast(tf.range(max_length) == time, tf.int32)
            return time + 1, after["next_state"], token, tokens

        *_, tokens = tf.while_loop(
            lambda time, state, token, tokens: (time < max_length) & (token[0] != special.end),
            extend,
            (
                0,
                start["state"],
                tf.constant([special.start]),
                tf.fill([1, max_length], special.pad),
            ),
        )
        return {"tokens": tokens}

    image = tf.TensorSpec([1, size, size, 3], tf.uint8, "image")
    token = tf.TensorSpec([1], tf.int32, "token")
    archive = keras.export.ExportArchive()
    archive.add_endpoint("caption", caption, [image])
    archive.add_endpoint("encode", encode, [image])
    archive.add_endpoint("step", step, [contexts.spec("context"), memories.spec("state"), token])
    return archive
