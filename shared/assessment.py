"""What the workers conclude about one photograph.

Coordinates are pixels of the original once it is turned upright: x to the right, y down.
"""

from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from retinaq.shared.domain import OUTCOMES, DmeRisk, Grade, Laterality, Method, Status


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Frame(_Frozen):
    """The original's size, and the square around its field of view, which may overhang its edges."""

    width: int
    height: int
    left: float
    top: float
    side: float


class Quadrants(_Frozen):
    """One figure for each quadrant about the fovea, or about the field's centre when that is out of view."""

    superior_temporal: float = 0
    superior_nasal: float = 0
    inferior_temporal: float = 0
    inferior_nasal: float = 0


class LesionLoad(_Frozen):
    """How much there is of one kind of lesion. Areas are in square disc diameters."""

    count: int
    area: float
    count_by_quadrant: Quadrants
    area_by_quadrant: Quadrants


class Features(_Frozen):
    """Measurements that a clinician can read. Lengths are in disc diameters; None means not measurable."""

    microaneurysms: LesionLoad
    haemorrhages: LesionLoad
    hard_exudates: LesionLoad
    soft_exudates: LesionLoad
    fovea_to_exudate: float | None
    vessel_calibre_mean: float | None
    vessel_calibre_widest: float | None
    cup_to_disc: float | None
    disc_diameter_px: float


class Thresholds(_Frozen):
    """The `p_referable` from which a photograph is referable, and the `p_severe` from which it is flagged."""

    referable: float = Field(ge=0, le=1)
    flagged: float = Field(ge=0, le=1)

    def lowest_with(self, other: "Thresholds") -> "Thresholds":
        return Thresholds(referable=min(self.referable, other.referable), flagged=min(self.flagged, other.flagged))

    def exceeds(self, other: "Thresholds") -> bool:
        """Whether these could leave out someone whom the others catch."""
        return self.referable > other.referable or self.flagged > other.flagged


class Assessment(_Frozen):
    """The outcome for one photograph. No instance breaks the safety rules."""

    status: Status
    reason: str = ""
    method: Method = Method.DEFAULT
    model: str = ""
    camera_profile: str = ""  # the camera and the version of its profile, if it has one
    dust_patterns: tuple[int, ...] = ()  # which of that profile's patterns were divided out
    grade: Grade | None = None
    dme: DmeRisk | None = None
    probabilities: tuple[float, float, float, float, float] | None = None
    p_referable: float | None = None
    p_severe: float | None = None
    severity: float | None = None
    flagged: bool = False
    referable: bool = False
    model_thresholds: Thresholds | None = None  # of a graded photograph
    camera_thresholds: Thresholds | None = None  # where they were used in place of the model's
    other_disease: str = ""  # in plain words, such as "suspected glaucoma"
    eye: Laterality | None = None  # as detected from the pixels
    eye_confident: bool = False
    macula_visible: bool = False
    disc_x: float | None = None
    disc_y: float | None = None
    fovea_x: float | None = None
    fovea_y: float | None = None
    frame: Frame | None = None
    features: Features | None = None

    @model_validator(mode="after")
    def _keep_safety_rules(self) -> Self:
        graded = self.status is Status.GRADED
        if self.status not in OUTCOMES:
            raise ValueError(f"{self.status} is not an outcome")
        if graded != (self.grade is not None):
            raise ValueError("a photograph has a grade exactly when it is graded")
        if graded == bool(self.reason):
            raise ValueError("a photograph has a reason exactly when it is not graded")
        if (self.grade or 0) >= Grade.SEVERE_NPDR and not self.flagged:
            raise ValueError("severe or proliferative disease must be flagged")
        if (self.flagged or (self.grade or 0) >= Grade.MODERATE_NPDR or self.dme) and not self.referable:
            raise ValueError("a flag, moderate disease or a risk of macular oedema must be referable")
        return self
