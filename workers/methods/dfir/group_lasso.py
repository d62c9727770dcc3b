"""Select whole groups of features. Columns are standardised, and `groups` numbers each column's group from 0."""

import numpy as np

from retinaq.workers.arrays import Array


def group_lasso(table: Array, target: Array, groups: Array, penalty: float, steps: int = 300) -> Array:
    """The w that minimises |y - Xw|² / 2n + penalty Σ √|g| |w_g|, by accelerated proximal gradient descent."""
    gram, pull = table.T @ table / len(table), table.T @ (target - target.mean()) / len(table)
    rate = 1 / np.linalg.eigvalsh(gram)[-1]
    shrinkage = rate * penalty * np.sqrt(np.bincount(groups))
    weights = ahead = np.zeros(table.shape[1])
    for step in range(steps):
        moved = ahead - rate * (gram @ ahead - pull)
        shrunk = moved * np.maximum(1 - shrinkage / (_norms(moved, groups) + 1e-12), 0)[groups]
        weights, ahead = shrunk, shrunk + step / (step + 3) * (shrunk - weights)
    return weights


def select_groups(table: Array, target: Array, groups: Array, count: int) -> Array:
    """The first `count` groups to leave zero as the penalty falls; fewer if the rest never do."""
    entered: list[int] = []
    for penalty in target.std() * np.geomspace(1, 1e-3, 40):
        norms = _norms(group_lasso(table, target, groups, penalty), groups)
        entered += [group for group in np.argsort(-norms).tolist() if norms[group] > 0 and group not in entered]
        if len(entered) >= count:
            break
    return np.array(entered[:count], int)


def _norms(weights: Array, groups: Array) -> Array:
    return np.sqrt(np.bincount(groups, weights**2))
