"""Calibrate a published method on held-out features.

Each file is read back as serving reads it before the next is fitted, so the cuts hold for what is served.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from retinaq.workers.artefact import pack
from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.methods.common.examples import Examples
from retinaq.workers.methods.common.published_method import CALIBRATION, CUTS, PublishedMethod
from retinaq.workers.training.thresholds import choose_cuts


def calibrate_by_platt(served: PublishedMethod, held: Examples) -> None:
    """Write a slope and an intercept for each level, that make its score a logit, and then the cuts."""
    scores = np.array([served.scores(features) for features in held.values])
    fits = [
        LogisticRegression().fit(score[:, None], truth) for score, truth in zip(scores.T, held.above.T, strict=True)
    ]
    calibration = {
        "slopes": np.array([fit.coef_.item() for fit in fits]),
        "intercepts": np.array([fit.intercept_.item() for fit in fits]),
    }
    (served.folder / CALIBRATION).write_bytes(pack(calibration))
    write_cuts(served, held)


def write_cuts(served: PublishedMethod, held: Examples) -> None:
    cuts = choose_cuts(exceedance(np.array([served.grade(features) for features in held.values])), held.rows)
    (served.folder / CUTS).write_text(cuts.model_dump_json(indent=1) + "\n", encoding="utf-8")
