"""The three Keras networks of the published methods. Each `train_` function returns the part that is served."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf2onnx
from keras import layers, ops

from retinaq.workers.arrays import Array
from retinaq.workers.methods.lbacs_lstm import SHAPE_FEATURES

_BATCH = 32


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


def _standardiser(table: Array) -> layers.Layer:
    """Keras's Normalization would do, but tf2onnx turns its constants into inputs."""
    spreads = table.std(axis=0) + 1e-3
    return layers.Rescaling((1 / spreads).tolist(), (-table.mean(axis=0) / spreads).tolist())


def _fit(model: keras.Model, loss: Any, inputs: Array, targets: Array, epochs: int, rate: float) -> None:
    steps = epochs * -(-len(inputs) // _BATCH)
    order = np.concatenate([np.random.permutation(len(inputs)) for _ in range(steps * _BATCH // len(inputs) + 1)])
    table, answers = tf.constant(inputs, tf.float32), tf.constant(targets, tf.float32)
    batches = tf.data.Dataset.from_tensor_slices(order[: steps * _BATCH].reshape(steps, _BATCH))
    optimiser = keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(rate, steps), 0.05, global_clipnorm=1.0)
    model.compile(optimiser, loss, steps_per_execution=50, jit_compile=False)
    model.fit(batches.map(lambda rows: (tf.gather(table, rows), tf.gather(answers, rows))), shuffle=False, verbose=0)


def train_bpn(table: Array, above: Array, seed: int) -> keras.Model:
    """Three layers of sigmoid units under squared error. The stage outputs learn from abnormal eyes alone."""

    def squared_error(targets: Any, outputs: Any) -> Any:
        errors = ops.square(targets - outputs)
        return errors[:, 0] + targets[:, 0] * ops.sum(errors[:, 1:], axis=1)

    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input(table.shape[1:]),
            _standardiser(table),
            layers.GaussianNoise(0.4),
            layers.Dense(16, "sigmoid"),
            layers.Dense(4, "sigmoid"),
        ]
    )
    _fit(model, squared_error, table, above, epochs=60, rate=0.01)
    return model


def train_lstm(sequences: Array, above: Array, seed: int) -> keras.Model:
    """From a sequence of regions to the logits of "grade above k"."""
    keras.utils.set_random_seed(seed)
    textures = sequences[sequences.any(axis=2)][:, SHAPE_FEATURES:]
    regions = keras.Input(sequences.shape[1:])
    shape, texture = regions[:, :, :SHAPE_FEATURES], regions[:, :, SHAPE_FEATURES:]
    texture = _standardiser(textures)(texture)
    is_region = ops.sum(shape[:, :, :2], axis=-1, keepdims=True)  # dark or bright, and not padding
    # There are few eyes to learn so many texture weights from, so they start faint and are often dropped.
    texture = layers.Dropout(0.5)(0.2 * texture * is_region)
    model = keras.Model(regions, layers.Dense(4)(tied_lstm(12)(ops.concatenate([2 * shape, texture], axis=-1))))
    _fit(model, keras.losses.BinaryCrossentropy(from_logits=True), sequences, above, epochs=25, rate=0.01)
    return model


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
    _fit(keras.Model(stack, layers.Dense(4)(features)), loss, np.concatenate(turns), np.tile(above, (8, 1)), 4, 0.01)
    return keras.Model(stack, features)


def export(model: keras.Model, path: Path) -> None:
    signature = [tf.TensorSpec((1, *model.input_shape[1:]), tf.float32, "example")]
    serve = tf.function(lambda example: model(example, training=False))
    path.write_bytes(tf2onnx.convert.from_function(serve, signature, opset=17)[0].SerializeToString())
