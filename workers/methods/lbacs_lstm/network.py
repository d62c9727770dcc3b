"""The LSTM with tied gates, in Keras."""

from typing import Any

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.frameworks import keras, layers, ops
from retinaq.workers.methods.common.keras_fitting import fit_model, standardiser
from retinaq.workers.methods.lbacs_lstm.method import SHAPE_FEATURES


def tie_gates(weights: Any) -> Any:
    """Give the input gate the forget gate's weights, negated. As sigmoid(-x) = 1 - sigmoid(x), that makes i = 1 - f."""
    entry, forget, cell, output = ops.split(weights, 4, axis=-1)
    shared = (forget - entry) / 2
    return ops.concatenate([-shared, shared, cell, output], axis=-1)


def tied_lstm(units: int) -> layers.LSTM:
    def long_memory(shape: tuple[int], dtype: Any = None) -> Any:
        return ops.cast(np.repeat([-3, 3, 0, 0], shape[0] // 4), dtype)

    ties = dict.fromkeys(("kernel_constraint", "recurrent_constraint", "bias_constraint"), tie_gates)
    return layers.LSTM(units, unit_forget_bias=False, bias_initializer=long_memory, **ties)


def train_lstm(sequences: Array, above: Array, seed: int) -> keras.Model:
    """From a sequence of regions to the logits of "grade above k"."""
    keras.utils.set_random_seed(seed)
    textures = sequences[sequences.any(axis=2)][:, SHAPE_FEATURES:]
    regions = keras.Input(sequences.shape[1:])
    shape, texture = regions[:, :, :SHAPE_FEATURES], regions[:, :, SHAPE_FEATURES:]
    texture = standardiser(textures)(texture)
    is_region = ops.sum(shape[:, :, :2], axis=-1, keepdims=True)  # dark or bright, and not padding
    # There are few eyes to learn so many texture weights from, so they start faint and are often dropped.
    texture = layers.Dropout(0.5)(0.2 * texture * is_region)
    model = keras.Model(regions, layers.Dense(4)(tied_lstm(12)(ops.concatenate([2 * shape, texture], axis=-1))))
    fit_model(model, keras.losses.BinaryCrossentropy(from_logits=True), sequences, above, epochs=25, rate=0.01)
    return model
