"""Deciding a result's alarms again from its stored scores."""

from retinaq.shared.assessment import Assessment, Thresholds
from retinaq.shared.domain import Grade, Method


def is_adjustable(assessment: Assessment) -> bool:
    """A photograph with no grade has no scores, and keeps the model's alarms. A research method keeps its own."""
    return assessment.method is Method.DEFAULT and None not in (assessment.p_referable, assessment.p_severe)


def under(thresholds: Thresholds, assessment: Assessment) -> Assessment:
    """No threshold takes the flag from grade 3 or 4, or the referral from a risk of macular oedema.

    A threshold above the model's line for grade 2 moves that line with it, since grade 2 is always referable.
    """
    grade, p_referable, p_severe = assessment.grade, assessment.p_referable, assessment.p_severe
    assert grade is not None and p_referable is not None and p_severe is not None
    flagged = grade >= Grade.SEVERE_NPDR or p_severe >= thresholds.flagged
    referable = flagged or bool(assessment.dme) or p_referable >= thresholds.referable
    changes = {
        "flagged": flagged,
        "referable": referable,
        "grade": grade if referable else min(grade, Grade.MILD_NPDR),
        "camera_thresholds": thresholds,
    }
    return type(assessment).model_validate(dict(assessment) | changes)
