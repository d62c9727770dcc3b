"""Mark the blocks that differ from their neighbours, and merge those that are alike."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from retinaq.workers.arrays import Array

BLOCK = 4
_UNLIKE = 0.15  # Bhattacharyya distances
_ALIKE = 0.5
_FLOOR = 0.2  # added to each variance, since a block has few pixels


def block_moments(first: Array, second: Array) -> Array:
    """Each block's means of two planes, of their squares and of their product, on the last axis."""
    terms = first, second, first**2, second**2, first * second
    return np.dstack(
        [cv2.resize(term, None, fx=1 / BLOCK, fy=1 / BLOCK, interpolation=cv2.INTER_AREA) for term in terms]
    )


def bhattacharyya(one: Array, other: Array) -> Array:
    """The distance between the Gaussians that two sets of moments describe, by mean and by covariance."""

    def covariance(moments: Array) -> Array:
        x, y, xx, yy, xy = np.moveaxis(moments, -1, 0)
        return np.stack([xx - x**2 + _FLOOR, yy - y**2 + _FLOOR, xy - x * y])

    def determinant(matrix: Array) -> Array:
        return np.asarray(matrix[0] * matrix[1] - matrix[2] ** 2)

    first, second = covariance(one), covariance(other)
    both = (first + second) / 2
    dx, dy = one[..., 0] - other[..., 0], one[..., 1] - other[..., 1]
    apart = (both[1] * dx**2 + both[0] * dy**2 - 2 * both[2] * dx * dy) / determinant(both)
    return np.asarray(apart / 8 + np.log(determinant(both) / np.sqrt(determinant(first) * determinant(second))) / 2)


def merge_alike(moments: Array, occupied: Array) -> Array:
    """A label for each block. Occupied blocks that touch and are alike share theirs."""
    index = np.arange(occupied.size).reshape(occupied.shape)
    pairs = np.hstack([[index[:, :-1].ravel(), index[:, 1:].ravel()], [index[:-1].ravel(), index[1:].ravel()]])
    pairs = pairs[:, occupied.ravel()[pairs].all(axis=0)]
    pairs = pairs[:, bhattacharyya(*moments.reshape(occupied.size, -1)[pairs]) < _ALIKE]
    graph = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(occupied.size, occupied.size))
    return np.asarray(connected_components(graph, directed=False)[1].reshape(occupied.shape))


def marked_pixels(pixels: Array, moments: Array) -> Array:
    """Those of a mask's pixels whose merged region has a block unlike the blocks around it."""
    occupied = cv2.resize(pixels * np.uint8(255), moments.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
    around = (49 * cv2.blur(moments, (7, 7)) - moments) / 48
    regions = merge_alike(moments, occupied)
    marked = regions[occupied][bhattacharyya(moments[occupied], around[occupied]) > _UNLIKE]
    return np.asarray(pixels & np.isin(regions, marked).repeat(BLOCK, axis=0).repeat(BLOCK, axis=1))
