"""Fit a Keras network to a table, and write it in the form that the workers load."""

from pathlib import Path
from typing import Any

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.frameworks import keras, layers, tf, tf2onnx

_BATCH = 32


def standardiser(table: Array) -> layers.Layer:
    """Keras's Normalization would do, but tf2onnx turns its constants into inputs."""
    spreads = table.std(axis=0) + 1e-3
    return layers.Rescaling((1 / spreads).tolist(), (-table.mean(axis=0) / spreads).tolist())


def fit_model(model: keras.Model, loss: Any, inputs: Array, targets: Array, epochs: int, rate: float) -> None:
    steps = epochs * -(-len(inputs) // _BATCH)
    order = np.concatenate([np.random.permutation(len(inputs)) for _ in range(steps * _BATCH // len(inputs) + 1)])
    table, answers = tf.constant(inputs, tf.float32), tf.constant(targets, tf.float32)
    batches = tf.data.Dataset.from_tensor_slices(order[: steps * _BATCH].reshape(steps, _BATCH))
    optimiser = keras.optimizers.AdamW(keras.optimizers.schedules.CosineDecay(rate, steps), 0.05, global_clipnorm=1.0)
    model.compile(optimiser, loss, steps_per_execution=50, jit_compile=False)
    model.fit(batches.map(lambda rows: (tf.gather(table, rows), tf.gather(answers, rows))), shuffle=False, verbose=0)


def export(model: keras.Model, path: Path) -> None:
    signature = [tf.TensorSpec((1, *model.input_shape[1:]), tf.float32, "example")]
    serve = tf.function(lambda example: model(example, training=False))
    path.write_bytes(tf2onnx.convert.from_function(serve, signature, opset=17)[0].SerializeToString())
