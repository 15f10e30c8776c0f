"""The signatures of a SavedModel: encoded images in, text out."""

from typing import Any

import keras
import tensorflow as tf

from kerascap.export.image_ops.decode import decode_images
from kerascap.formats.calibration import WORD, Calibration
from kerascap.formats.search import Search
from kerascap.inference.captioner import Captioner
from kerascap.layers.network import Tensors
from kerascap.layers.tokens import caption_texts, with_start
from kerascap.search.step import any_rows
from kerascap.tags.naming import named


def serving_archive(model: Captioner, search: Search, webp: bool) -> keras.export.ExportArchive:
    """`serving_default` captions; `logits` scores given tokens, to compare with another model.

    `tokens` goes from pixels to token ids, for use inside another graph. `evidence` is
    `serving_default` with what the confidence was worked out from.
    """
    encoder, decoder = model.encoder, model.decoder
    images = tf.TensorSpec([None], tf.string, "image_bytes")
    squares = tf.TensorSpec([None, encoder.size, encoder.size, 3], tf.uint8, "pixels")

    # Each is traced once, however many signatures call it.
    @tf.function(input_signature=[squares], autograph=False)
    def encode(pixels: tf.Tensor) -> Any:
        return model.encode_pixels(pixels, rounded=True)

    @tf.function(autograph=False)
    def write(features: Any) -> tuple[tf.Tensor, tf.Tensor]:
        return model.run_search(features, search)

    @tf.function(input_signature=[images], autograph=False)
    def read(image_bytes: tf.Tensor) -> tuple[Any, tf.Tensor]:
        pixels, errors = decode_images(image_bytes, encoder.size, webp)
        return encode(pixels), errors

    @tf.function(input_signature=[images], autograph=False)
    def with_evidence(image_bytes: tf.Tensor) -> Tensors:
        features, errors = read(image_bytes)
        tokens, scores = write(features)
        pieces = tf.constant(model.vocabulary.piece_bytes)
        captions = caption_texts(tokens, pieces)
        if model.vocabulary.byte_level:  # a caption may be cut within a character
            captions = tf.strings.unicode_transcode(captions, "UTF-8", "UTF-8", errors="ignore")
        captions, evidence = tf.strings.strip(captions), model.run_evidence(features)
        confidences = _confidences(captions, scores, evidence, pieces, model.calibration)
        usable = tf.equal(errors, "")
        return evidence | {
            "caption": tf.where(usable, captions, ""),
            "score": tf.where(usable, scores, 0.0),
            "confidence": tf.where(usable, confidences, 0.0),
            "error": errors,
        }

    def serve(image_bytes: tf.Tensor) -> Tensors:
        outputs = with_evidence(image_bytes)
        return {name: outputs[name] for name in ("caption", "score", "confidence", "error")}

    def logits(image_bytes: tf.Tensor, tokens: tf.Tensor) -> Tensors:
        step, state = decoder.start(read(image_bytes)[0])
        inputs = tf.transpose(with_start(tokens[:, None], decoder.special)[:, 0, :-1])

        def extend(time: tf.Tensor, state: Tensors, found: tf.Tensor) -> tuple[Any, ...]:
            logits, state = step(state, inputs[time])
            return time + 1, state, tf.concat([found, logits[:, None]], axis=1)

        size = decoder.vocabulary_size
        *_, found = tf.while_loop(
            lambda time, *_: time < tf.shape(inputs)[0],
            extend,
            (tf.constant(0), state, tf.zeros([tf.shape(tokens)[0], 0, size])),
            (tf.TensorShape([]), any_rows(state), tf.TensorShape([None, None, size])),
        )
        return {"logits": found}

    # The archive finds the variables that the endpoints use; `track` would store each twice.
    archive = keras.export.ExportArchive()
    archive.add_endpoint("serving_default", serve, [images])
    archive.add_endpoint("evidence", lambda image_bytes: with_evidence(image_bytes), [images])
    archive.add_endpoint(
        "logits", logits, [images, tf.TensorSpec([None, None], tf.int32, "tokens")]
    )
    archive.add_endpoint("tokens", lambda pixels: {"tokens": write(encode(pixels))[0]}, [squares])
    return archive


def _confidences(
    captions: tf.Tensor,
    scores: tf.Tensor,
    evidence: Tensors,
    pieces: tf.Tensor,
    calibration: Calibration | None,
) -> tf.Tensor:
    """`calibration.confidence` of each caption."""
    characters = tf.cast(tf.strings.length(captions, "UTF8_CHAR"), tf.float32)
    per_word, familiarity = scores * WORD / (characters + WORD), evidence.get("familiarity", 1.0)
    if calibration is None:
        return familiarity * tf.minimum(tf.exp(per_word), 1.0)
    share = 0.0
    if "tags" in evidence:
        held = named(captions[:, None], caption_texts(evidence["tags"], pieces))
        held = tf.reshape(held, tf.shape(evidence["tag_probabilities"]))
        share = tf.reduce_sum(tf.where(held, evidence["tag_probabilities"], 0.0), axis=1)
    logits = calibration.logit(per_word, share, evidence.get("tag_reliability", 0.0))
    return familiarity * tf.sigmoid(logits)
