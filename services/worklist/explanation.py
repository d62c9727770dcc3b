"""An assessment in the words that a clinician would use."""

from retinaq.shared.assessment import Assessment, Features, LesionLoad
from retinaq.shared.domain import DmeRisk, Grade
from retinaq.shared.triage.evidence import GRADE_NAMES

_CLOSE_CALL = 0.6


def evidence_in_words(assessment: Assessment) -> list[str]:
    found = _lesions(assessment.features, assessment.dme) if assessment.features else []
    if assessment.features and not found and assessment.grade is not None:
        found.append("no lesion marked")
    if assessment.grade is not None and not assessment.macula_visible:
        found.append("macula not in view")
    return [*found, assessment.other_disease] if assessment.other_disease else found


def doubt_in_words(assessment: Assessment) -> str:
    """Empty when one grade is clearly the likeliest."""
    chances = assessment.probabilities
    if chances is None or assessment.grade is None or chances[assessment.grade] >= _CLOSE_CALL:
        return ""
    rival = max((grade for grade in Grade if grade is not assessment.grade), key=chances.__getitem__)
    return f"Uncertain: could be {GRADE_NAMES[rival]}"


def _lesions(features: Features, dme: DmeRisk | None) -> list[str]:
    kinds = {
        "haemorrhage": features.haemorrhages,
        "microaneurysm": features.microaneurysms,
        "bright spot" if dme is DmeRisk.NO_EXUDATES else "hard exudate": features.hard_exudates,
        "cotton-wool spot": features.soft_exudates,
    }
    found = [_load(name, load) for name, load in kinds.items() if load.count]
    distance = features.fovea_to_exudate
    if features.hard_exudates.count and distance is not None:
        # The DME risk is not worked out from the marks, and a distance that would contradict it is not given.
        measured = DmeRisk.WITHIN_ONE_DISC_DIAMETER if distance <= 1 else DmeRisk.BEYOND_ONE_DISC_DIAMETER
        if dme in (measured, None):
            found.append(f"exudate {distance:.1f} disc diameters from the fovea")
    return found


def _load(name: str, load: LesionLoad) -> str:
    quadrants = sum(count > 0 for _, count in load.count_by_quadrant)
    return _counted(load.count, name) + (f" in {_counted(quadrants, 'quadrant')}" if quadrants else "")


def _counted(count: int, name: str) -> str:
    return f"{count} {name}{'' if count == 1 else 's'}"


def snellen(acuity: float) -> str:
    return f"6/{round(6 / acuity, 1):g}" if acuity >= 0.05 else "< 3/60"
