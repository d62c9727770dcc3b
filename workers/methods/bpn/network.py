"""The back-propagation network, in Keras."""

from typing import Any

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.frameworks import keras, layers, ops
from retinaq.workers.methods.common.keras_fitting import fit_model, standardiser


def train_bpn(table: Array, above: Array, seed: int) -> keras.Model:
    """Three layers of sigmoid units under squared error. The stage outputs learn from abnormal eyes alone."""

    def squared_error(targets: Any, outputs: Any) -> Any:
        errors = ops.square(targets - outputs)
        return errors[:, 0] + targets[:, 0] * ops.sum(errors[:, 1:], axis=1)

    keras.utils.set_random_seed(seed)
    model = keras.Sequential(
        [
            keras.Input(table.shape[1:]),
            standardiser(table),
            layers.GaussianNoise(0.4),
            layers.Dense(16, "sigmoid"),
            layers.Dense(4, "sigmoid"),
        ]
    )
    fit_model(model, squared_error, table, above, epochs=60, rate=0.01)
    return model
