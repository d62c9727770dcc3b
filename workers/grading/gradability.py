"""Decide whether a picture is one that the model is made for: one ordinary fundus field, which can be read."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.shared.domain import Status
from retinaq.workers.enhancement.exposure import Exposure
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.survey import FLAWS, FUNDUS, MACULA_HIDDEN, POOR, SEVERAL_FIELDS, WIDE_FIELD, Flaw

_SURELY_OTHER = -1.0  # logits of "is a fundus photograph"
_SURELY_FUNDUS = 1.5
_PLAINLY_FUNDUS = 5.0  # as even the poorest real photographs are
_RUINED = 6.0  # a logit of "too poor", far past that of the real photographs that readers reject
_FEWEST_VESSELS = 0.004  # share of the frame
_VESSEL_TREE = 0.025
FEWEST_PIXELS = 380  # across the field


class Unfit(StrEnum):
    """Why a picture gets no grade, when it is not for a flaw of focus or light."""

    NO_RETINA = "no retinal vessels can be seen: retake; if it stays so, suspect cataract or bleeding"
    DOUBTFUL = "hard to recognise as a retina: check the picture, and retake"
    SEVERAL = "several photographs in one picture: send each one by itself"
    COLOURS = "its colours are wrong, as if red and blue were swapped: export it from the camera again"
    SMALL = "too small to show small lesions: send the camera's original, at least 400 pixels across the field"
    WIDE = "wider than an ordinary field, which the model is not made for: take a 45° photograph, or have it read"
    MACULA_HIDDEN = "glare or a shadow hides the macula: clean the lens, centre the camera on the pupil and retake"
    NO_DISC = "the optic disc is not in view, so the macula cannot be placed: retake with both in view"
    MISPLACED = "the macula is not in view beside the optic disc: retake with both in view and the camera level"


@dataclass(frozen=True)
class View:
    """What a picture shows of the retina, and how well."""

    frame: Frame
    exposure: Exposure
    anatomy: Anatomy
    vessel_share: float  # of the frame
    macula_in_field: bool  # with retina on every side of the fovea
    macula_blank: bool  # burnt out, or black

    @property
    def ruined(self) -> bool:
        """Unlike anything that the grading network was shown, which takes a blank blur for a bleed."""
        return bool(self.anatomy.verdicts[POOR] >= _RUINED)


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    shows_retina: bool = True  # when false, whatever the networks found in it is noise


def judge(view: View, poor: float, diseased: bool) -> Verdict:
    """A picture is graded only on positive evidence, so that kinds of picture that nobody foresaw are set aside too.

    Gross disease can make a retina look like something else. So a vessel tree, with a disc and a fovea where they
    belong, outweighs the survey's first impression.
    """
    exposure, verdicts, landmarks = view.exposure, view.anatomy.verdicts, view.anatomy.landmarks
    laid_out = landmarks.usual and view.vessel_share >= _VESSEL_TREE and not exposure.grey
    fundus = np.inf if laid_out else verdicts[FUNDUS]
    if exposure.dark:  # it may be a bleed, so it is never rejected
        return Verdict(Status.UNGRADABLE, Flaw.DARK, shows_retina=False)
    if exposure.blank_red:
        return Verdict(Status.UNGRADABLE, Unfit.NO_RETINA, shows_retina=False)
    if fundus < _SURELY_OTHER or (exposure.grey and verdicts[POOR] < poor):
        return _no_fundus(exposure)
    if verdicts[SEVERAL_FIELDS] > 0:
        return Verdict(Status.REJECTED, Unfit.SEVERAL)
    if reason := _why_unreadable(view, poor, diseased):
        has_vessels = view.vessel_share >= _FEWEST_VESSELS and fundus >= _PLAINLY_FUNDUS
        return Verdict(Status.UNGRADABLE, reason, shows_retina=bool(has_vessels or landmarks.disc))
    if fundus < _SURELY_FUNDUS:
        return Verdict(Status.UNGRADABLE, Unfit.DOUBTFUL)
    return Verdict(Status.GRADED)


def _no_fundus(exposure: Exposure) -> Verdict:
    if exposure.murky or exposure.burnt:  # a bleed or a flare can leave nothing that looks like a retina
        return Verdict(Status.UNGRADABLE, Flaw.DARK if exposure.murky else Flaw.OVEREXPOSED, shows_retina=False)
    if exposure.blue:
        return Verdict(Status.UNGRADABLE, Unfit.COLOURS, shows_retina=False)
    kind = "a grey picture, such as a scan or an angiogram, and " if exposure.grey else ""
    return Verdict(Status.REJECTED, f"{kind}not a colour fundus photograph", shows_retina=False)


def _why_unreadable(view: View, poor: float, diseased: bool) -> str:
    """The first reason that holds. A cause comes before what follows from it, as a blur does before a lost disc.

    Disease can hide the vessels, so an eye that looks `diseased` needs only the disc and fovea. An eye is never called
    healthy without its vessels in view.
    """
    verdicts, landmarks = view.anatomy.verdicts, view.anatomy.landmarks
    worst_flaw = list(Flaw)[int(np.argmax(verdicts[FLAWS]))]
    reasons = (
        (view.exposure.blue, Unfit.COLOURS),
        (view.frame.side < FEWEST_PIXELS, Unfit.SMALL),
        (view.exposure.dim, Flaw.DARK),
        (verdicts[WIDE_FIELD] > 0, Unfit.WIDE),
        (verdicts[POOR] >= poor and verdicts[POOR] > verdicts[MACULA_HIDDEN], worst_flaw),
        (view.macula_blank or verdicts[MACULA_HIDDEN] > 0, Unfit.MACULA_HIDDEN),
        (verdicts[POOR] >= poor, worst_flaw),
        (view.vessel_share < _FEWEST_VESSELS and not (diseased and landmarks.usual), Unfit.NO_RETINA),
        (landmarks.disc is None, Unfit.NO_DISC),
        (landmarks.tiny_disc, Unfit.WIDE),
        (landmarks.fovea is not None and not landmarks.possible, Unfit.MISPLACED),
    )
    return next((reason for holds, reason in reasons if holds), "")
