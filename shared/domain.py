"""The words of screening, as types."""

from enum import IntEnum, StrEnum


class Grade(IntEnum):
    """The International Clinical Diabetic Retinopathy (ICDR) scale."""

    NO_DR = 0
    MILD_NPDR = 1
    MODERATE_NPDR = 2
    SEVERE_NPDR = 3
    PDR = 4


class DmeRisk(IntEnum):
    """Risk of macular oedema, from the distance between the fovea and the nearest hard exudate."""

    NO_EXUDATES = 0
    BEYOND_ONE_DISC_DIAMETER = 1
    WITHIN_ONE_DISC_DIAMETER = 2


class Laterality(StrEnum):
    LEFT = "left"
    RIGHT = "right"


class Status(StrEnum):
    """Where a file stands. All but the first two are outcomes."""

    QUEUED = "queued"
    RUNNING = "running"
    GRADED = "graded"
    UNGRADABLE = "ungradable"
    REJECTED = "rejected"
    FAILED = "failed"


OUTCOMES = (Status.GRADED, Status.UNGRADABLE, Status.REJECTED, Status.FAILED)


class Stage(StrEnum):
    """The four workers, in the order that a photograph meets them."""

    ENHANCEMENT = "enhancement"
    SEGMENTATION = "segmentation"
    FEATURES = "features"
    GRADING = "grading"


class Method(StrEnum):
    """The grader that a programme runs, and the four published methods kept for research."""

    DEFAULT = "default"
    LBACS_LSTM = "lbacs-lstm"
    BAYES_SVM = "bayes-svm"
    DFIR = "dfir"
    BPN = "bpn"


class Tier(StrEnum):
    """A patient's place in the worklist, most urgent first."""

    URGENT = "urgent"
    REFER = "refer"
    UNGRADABLE = "ungradable"
    AUDIT = "audit"
    CLEAR = "clear"


class Caution(StrEnum):
    """Why a photograph's result must not clear its patient unread, the gravest first."""

    FLAGGED_ON_A_LAPTOP = "flagged_on_a_laptop"
    RESTATED = "restated"  # its camera has sent it again, as another patient's or eye's
    SLIP_ON_A_LAPTOP = "slip_on_a_laptop"  # which, because of this photograph, did not clear them


class OtherDisease(StrEnum):
    """What the model may suspect beside diabetic retinopathy."""

    VEIN_OCCLUSION = "vein occlusion"
    MACULAR_DEGENERATION = "macular degeneration"
    GLAUCOMA = "glaucoma"
    LASER_SCARS = "laser scars"


class Layer(StrEnum):
    """What is segmented. In an overlay, bit *i* of a pixel is set where the *i*-th layer is present."""

    MICROANEURYSMS = "ma"
    HAEMORRHAGES = "he"
    HARD_EXUDATES = "ex"
    SOFT_EXUDATES = "se"
    VESSELS = "vessels"
    DISC = "disc"
    CUP = "cup"


class Picture(StrEnum):
    """What the workers keep for the pages. Each is square and covers the assessment's `Frame`."""

    THUMBNAIL = "thumbnail.jpg"
    PREVIEW = "preview.jpg"
    OVERLAY = "overlay.png"


def mask_name(layer: Layer) -> str:
    """The kept 8-bit probability picture of a layer, which covers the `Frame`; 128 is the threshold."""
    return f"mask-{layer}.png"
