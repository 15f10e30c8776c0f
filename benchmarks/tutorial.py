"""The merge model trained as the Keras tutorial trains it: one row for each prefix of a caption."""

from collections.abc import Callable, Sequence

import keras
import numpy as np
from keras import layers

from kerascap.features.batches import Batch

_MAX_LENGTH = 20  # the tutorial pads to its longest caption, 34, which is slower still


def tutorial_steps(batches: Sequence[Batch], vocabulary_size: int) -> Callable[[], None]:
    """A function that trains on the batches once. Their rows are made beforehand, untimed."""
    image, words = keras.Input(batches[0].features.shape[1:]), keras.Input([_MAX_LENGTH])
    seen = layers.Dense(256, activation="relu")(layers.Dropout(0.5)(image))
    read = layers.Dropout(0.5)(layers.Embedding(vocabulary_size, 256, mask_zero=True)(words))
    merged = layers.Dense(256, activation="relu")(layers.add([seen, layers.LSTM(256)(read)]))
    model = keras.Model([image, words], layers.Dense(vocabulary_size, activation="softmax")(merged))
    model.compile("adam", "categorical_crossentropy")
    rows = [_prefix_rows(batch, vocabulary_size) for batch in batches]

    def train() -> None:
        for inputs, targets in rows:
            model.train_on_batch(inputs, targets)

    return train


def _prefix_rows(batch: Batch, vocabulary_size: int) -> tuple[list[np.ndarray], np.ndarray]:
    references = np.where(
        batch.references < vocabulary_size, batch.references, batch.special.unknown
    )
    positions = np.argwhere(references[:, :, :_MAX_LENGTH])
    prefixes = [
        [batch.special.start, *references[image, slot, :time]] for image, slot, time in positions
    ]
    inputs = [
        batch.features.numpy()[positions[:, 0]],
        keras.utils.pad_sequences(prefixes, _MAX_LENGTH),
    ]
    return inputs, keras.utils.to_categorical(references[tuple(positions.T)], vocabulary_size)
