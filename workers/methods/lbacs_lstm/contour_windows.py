"""Outline lesion candidates in small windows, so that no contour is evolved over the whole frame."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from skimage.morphology import disk

from retinaq.workers.arrays import Array
from retinaq.workers.methods.common.candidates import CANDIDATE
from retinaq.workers.methods.lbacs_lstm.adaptive_contour import fit_regions
from retinaq.workers.methods.lbacs_lstm.level_set import binary_step, boundary_indicator, evolve

WINDOW = 24
_HALF = WINDOW // 2
type Contour = Callable[[Array, Array], Array]  # from windows, and a mask to start from in each, to a mask in each


@dataclass(frozen=True)
class Windows:
    """Squares around some pixels of a picture."""

    rows: Array
    columns: Array

    @classmethod
    def on_peaks(cls, prominent: Array, most: int) -> "Windows":
        """Around the most prominent candidates, the strongest first."""
        rows, columns = np.nonzero((prominent >= CANDIDATE) & (prominent == cv2.dilate(prominent, disk(5))))
        order = np.argsort(-prominent[rows, columns], kind="stable")[:most]
        return cls(rows[order], columns[order])

    def cut(self, plane: Array) -> Array:
        return sliding_window_view(np.pad(plane, _HALF, mode="edge"), (WINDOW, WINDOW))[self.rows, self.columns]

    def paste(self, masks: Array, side: int) -> Array:
        whole = np.zeros((side + WINDOW, side + WINDOW), bool)
        for row, column, mask in zip(self.rows, self.columns, masks, strict=True):
            whole[row : row + WINDOW, column : column + WINDOW] |= mask
        return whole[_HALF:-_HALF, _HALF:-_HALF]


def lbacs(pictures: Array, start: Array) -> Array:
    """The level set closes on the edges, and the adaptive contour goes on from where it stops."""
    edges = evolve(binary_step(start), boundary_indicator(pictures), steps=6)
    return np.asarray(fit_regions(pictures, edges, steps=6)[0] < 0)


def outline(plane: Array, prominent: Array, windows: Windows, contour: Contour = lbacs) -> Array:
    """A mask in each window. The contour starts just outside the candidates, and is kept from running along vessels."""
    candidates = (prominent >= CANDIDATE).astype(np.uint8)
    start, reach = (windows.cut(cv2.dilate(candidates, disk(radius))) > 0 for radius in (2, 4))
    return np.asarray(contour(windows.cut(plane).astype(np.float32), start) & reach)
