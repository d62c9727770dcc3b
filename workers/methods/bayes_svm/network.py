"""The small C3D, in Keras."""

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.frameworks import keras, layers, ops
from retinaq.workers.methods.common.keras_fitting import fit_model


def train_c3d(stacks: Array, above: Array, seed: int) -> keras.Model:
    """Taught the grade, and then cut off at its dense layer, whose units are the features."""
    keras.utils.set_random_seed(seed)
    stack = keras.Input(stacks.shape[1:])
    volume = layers.Conv3D(8, 3, padding="same", activation="relu")(ops.expand_dims(stack, -1))
    volume = layers.Conv3D(8, 3, padding="same", activation="relu")(layers.MaxPooling3D((1, 2, 2))(volume))
    volume = layers.MaxPooling3D((1, 2, 2))(volume)
    features = layers.Dense(32, "tanh")(layers.Flatten()(ops.mean(volume, axis=(2, 3))))
    turns = [np.rot90(side, turn, (2, 3)) for side in (stacks, stacks[..., ::-1]) for turn in range(4)]
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    fit_model(
        keras.Model(stack, layers.Dense(4)(features)), loss, np.concatenate(turns), np.tile(above, (8, 1)), 4, 0.01
    )
    return keras.Model(stack, features)
