"""An assessment in the words that a clinician would use."""

from retinaq.shared.assessment import Assessment, Features, LesionLoad
from retinaq.shared.domain import Grade
from retinaq.shared.triage.evidence import GRADE_NAMES

_CLOSE_CALL = 0.6


def evidence_in_words(assessment: Assessment) -> list[str]:
    found = _lesions(assessment.features) if assessment.features else []
    if assessment.features and not found and assessment.grade is not None:
        found.append("no lesion marked")
    if assessment.grade is not None and not assessment.macula_visible:
        found.append("macula not in view")
    if assessment.features and assessment.features.cup_to_disc is not None:
        found.append(f"cup-to-disc ratio {assessment.features.cup_to_disc:.1f}")
    return [*found, assessment.other_disease] if assessment.other_disease else found


def doubt_in_words(assessment: Assessment) -> str:
    """Empty when one grade is clearly the likeliest."""
    chances = assessment.probabilities
    if chances is None or assessment.grade is None or chances[assessment.grade] >= _CLOSE_CALL:
        return ""
    rival = max((grade for grade in Grade if grade is not assessment.grade), key=chances.__getitem__)
    return f"Uncertain: could be {GRADE_NAMES[rival]}"


def _lesions(features: Features) -> list[str]:
    kinds = {
        "haemorrhage": features.haemorrhages,
        "microaneurysm": features.microaneurysms,
        "hard exudate": features.hard_exudates,
        "cotton-wool spot": features.soft_exudates,
    }
    found = [_load(name, load) for name, load in kinds.items() if load.count]
    if features.hard_exudates.count and features.fovea_to_exudate is not None:
        found.append(f"exudate {features.fovea_to_exudate:.1f} disc diameters from the fovea")
    return found


def _load(name: str, load: LesionLoad) -> str:
    quadrants = sum(count > 0 for _, count in load.count_by_quadrant)
    return _counted(load.count, name) + (f" in {_counted(quadrants, 'quadrant')}" if quadrants else "")


def _counted(count: int, name: str) -> str:
    return f"{count} {name}{'' if count == 1 else 's'}"


def snellen(acuity: float) -> str:
    return f"6/{round(6 / acuity, 1):g}" if acuity >= 0.05 else "< 3/60"
