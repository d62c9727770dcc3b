"""The magnifier as it is served: the signs in each tile, and the grade that a count of them speaks for."""

from pathlib import Path

import numpy as np

from retinaq.workers.arrays import Array
from retinaq.workers.model.network import ServedNetwork
from retinaq.workers.segmentation.suspects import TILE

NO_SIGN = 0.1  # added to the number of tiles that show a sign, so that it has a logarithm


class ServedMagnifier:
    """The network's last two outputs are constant: for each level, the worth of each sign, and a bias."""

    def __init__(self, path: Path) -> None:
        self._network = ServedNetwork(path)
        signs, self._worth, self._biases = self._network(np.zeros((1, TILE, TILE, 3), np.uint8))
        self._of_no_tile = signs[:0]

    def signs(self, tiles: Array) -> Array:
        """Each tile's probability of each sign."""
        return self._network(tiles)[0] if len(tiles) else self._of_no_tile

    def read(self, amounts: Array) -> Array:
        """From how many tiles show each sign to a logit for each "grade above k"."""
        return np.asarray(self._worth @ np.log(amounts + NO_SIGN) + self._biases)
