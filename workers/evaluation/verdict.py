"""What an evaluation's figures mean for a programme, in words."""

from retinaq.shared.thresholds.proposal import FEWEST_PATIENTS
from retinaq.shared.triage.programme import Rules
from retinaq.workers.evaluation.figures import Figure, Figures

_FEWEST_CLEARED = 0.8  # of the patients who need no referral
_REFIT = "`retinaq train --recalibrate` or the Cameras page can fit its thresholds to this camera."


def verdict(figures: Figures) -> list[str]:
    """The conclusion, then what it rests on. The targets are a programme's default ones."""
    caught, cleared = figures.get("Referable patients not cleared"), figures.get("Other patients cleared")
    flagged, rules = figures.get("Severe patients flagged"), Rules()
    counts = [figure.count if figure else 0 for figure in (caught, cleared)]
    if not (caught and cleared) or min(counts) < FEWEST_PATIENTS:
        return [
            f"Verdict: too few to tell. That takes {FEWEST_PATIENTS} referable patients and as many others, "
            f"and these labels have {counts[0]} and {counts[1]}."
        ]
    aims = [(caught, rules.referable_sensitivity, "referable patients it sends to a reader")]
    if flagged:
        aims.append((flagged, rules.severe_sensitivity, "severe patients it flags"))
    if any(figure.high < target for figure, target, _ in aims):
        conclusion = f"it misses too many sick patients. Do not let it clear anyone yet. {_REFIT}"
    elif cleared.high < _FEWEST_CLEARED:
        conclusion = f"it sends too many well patients to a reader. {_REFIT}"
    elif any(figure.value < target for figure, target, _ in aims):
        conclusion = f"it falls short of a target here, by no more than chance could explain. {_REFIT}"
    elif any(figure.low < target for figure, target, _ in aims) or not flagged:
        conclusion = "it meets the targets here, though on too few sick patients to be sure. Keep reading the audit."
    else:
        conclusion = "it meets the targets here."
    return [
        f"Verdict: {conclusion}",
        *(f"{_of(figure, what)} The target is {target:.1%}." for figure, target, what in aims),
        _of(cleared, "other patients it clears"),
    ]


def _of(figure: Figure, what: str) -> str:
    return f"Of {figure.count} {what} {figure.value:.1%} ({figure.low:.1%} to {figure.high:.1%})."
