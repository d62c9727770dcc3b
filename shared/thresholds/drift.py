"""Whether a camera's latest patients score unlike those before them."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

Direction = Literal["higher", "lower"]

LATEST, EARLIER = 100, 500  # patients
_FEWEST = 40  # on each side
_STANDARD_ERRORS = 3.3  # by chance, one look in a thousand


def drift(scores: Sequence[float]) -> Direction | None:
    """Mann and Whitney's test, on one score a patient with the latest first."""
    split = min(LATEST, len(scores) // 2)
    latest, earlier = np.array(scores[:split]), np.array(scores[split : split + EARLIER])
    if split < _FEWEST:
        return None
    lead = np.sign(np.subtract.outer(latest, earlier)).mean() / 2
    error = np.sqrt((latest.size + earlier.size + 1) / (12 * latest.size * earlier.size))
    if abs(lead) < _STANDARD_ERRORS * error:
        return None
    return "higher" if lead > 0 else "lower"
