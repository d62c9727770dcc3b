"""Decide whether a picture is a colour fundus photograph, and whether it can be read."""

from dataclasses import dataclass

import numpy as np

from retinaq.shared.domain import Status
from retinaq.workers.enhancement.exposure import Exposure
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.survey import FLAWS, FUNDUS, POOR, Flaw

_SURELY_OTHER = -1.0  # logits of "is a fundus photograph"
_SURELY_FUNDUS = 1.5
_FEWEST_VESSELS = 0.004  # share of the frame
_VESSEL_TREE = 0.025
_NO_RETINA = "no retinal vessels can be seen: retake; if it stays so, suspect cataract or bleeding"


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    shows_retina: bool = True  # when false, whatever the networks found in it is noise


def judge(exposure: Exposure, anatomy: Anatomy, vessel_share: float, poor: float, diseased: bool) -> Verdict:
    """A picture is graded only on positive evidence: the survey takes it for a fundus, and it has vessels.

    Gross disease can make a retina look like something else. So a vessel tree, with a disc and a fovea where they
    belong, outweighs the survey's first impression. It can hide the vessels too, so an eye that looks `diseased`
    needs only the disc and fovea. An eye is never called healthy without its vessels in view.
    """
    verdicts = anatomy.verdicts
    laid_out = anatomy.landmarks.usual and vessel_share >= _VESSEL_TREE and not exposure.grey
    fundus = np.inf if laid_out else verdicts[FUNDUS]
    if exposure.dark:  # it may be a bleed, so it is never rejected
        return Verdict(Status.UNGRADABLE, Flaw.DARK, shows_retina=False)
    if exposure.blank_red:
        return Verdict(Status.UNGRADABLE, _NO_RETINA, shows_retina=False)
    if fundus < _SURELY_OTHER or (exposure.grey and verdicts[POOR] < poor):
        if exposure.murky or exposure.burnt:  # a bleed or a flare can leave nothing that looks like a retina
            return Verdict(Status.UNGRADABLE, Flaw.DARK if exposure.murky else Flaw.OVEREXPOSED, shows_retina=False)
        kind = "a grey picture, such as a scan or an angiogram, and " if exposure.grey else ""
        return Verdict(Status.REJECTED, f"{kind}not a colour fundus photograph", shows_retina=False)
    has_vessels = vessel_share >= _FEWEST_VESSELS
    shows_retina = has_vessels or anatomy.landmarks.disc is not None
    if exposure.dim:
        return Verdict(Status.UNGRADABLE, Flaw.DARK, shows_retina)
    if verdicts[POOR] >= poor:
        return Verdict(Status.UNGRADABLE, list(Flaw)[int(np.argmax(verdicts[FLAWS]))], shows_retina)
    if not (has_vessels or (diseased and anatomy.landmarks.usual)):
        return Verdict(Status.UNGRADABLE, _NO_RETINA, shows_retina)
    if fundus < _SURELY_FUNDUS:
        return Verdict(Status.UNGRADABLE, "hard to recognise as a retina: check the picture, and retake")
    return Verdict(Status.GRADED)
