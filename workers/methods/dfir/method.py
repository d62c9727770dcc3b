"""`dfir`: sliding-window histograms and the spread of exudates, ranked by a support vector model."""

import cv2
import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.methods.common.background import smooth_contrast
from retinaq.workers.methods.common.burden import depth_and_spread
from retinaq.workers.methods.common.candidates import prominence, search_area, threshold_spots
from retinaq.workers.methods.common.kernel_machine import KernelMachine
from retinaq.workers.methods.common.lesion_kinds import bright_lesions
from retinaq.workers.methods.common.published_method import CALIBRATION, CUTS, MACHINE, PublishedMethod
from retinaq.workers.methods.common.working_picture import SIDE, green, working_picture
from retinaq.workers.methods.dfir.sliding_windows import window_histogram
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import present

CUP_WINDOWS = (2, 3), (4, 6), (8, 12)  # height and width
FIELD_WINDOWS = (3, 5), (6, 10), (12, 20), (24, 40), (48, 80), (96, 160), (256, 256)
_EDGES = np.array([-6, -4.5, -3.5, -2.75, -2, 2, 2.75, 3.5, 4.5, 6, 9])
# The window of each histogram bin. The features after these are the depth and spread.
GROUPS = np.arange(len(CUP_WINDOWS + FIELD_WINDOWS)).repeat(len(_EDGES) + 1)


class Dfir(PublishedMethod):
    files = MACHINE, CALIBRATION, CUTS

    def enhance(self, field: Field) -> Arrays:
        pixels, mask = working_picture(field)
        contrast = smooth_contrast(green(pixels), mask)
        return {"mask": mask, "enhanced": contrast.astype(np.float16)}

    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        contrast = enhanced["enhanced"].astype(np.float32)
        prominent = prominence(contrast, search_area(enhanced["mask"], anatomy))
        cup = present(anatomy.cup(SIDE))
        left, top, width, height = cv2.boundingRect(cup)
        return bright_lesions(threshold_spots(contrast, prominent.bright), prominent.bright) | {
            "spots": (prominent.bright - prominent.dark).astype(np.float16),
            "cup_contrast": (contrast * cup)[top : top + max(height, 1), left : left + max(width, 2)],
        }

    def measure(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        planes = (segmented["cup_contrast"], CUP_WINDOWS), (segmented["spots"].astype(np.float32), FIELD_WINDOWS)
        histograms = [window_histogram(plane, window, _EDGES) for plane, windows in planes for window in windows]
        exudates = np.maximum(segmented[Layer.HARD_EXUDATES], segmented[Layer.SOFT_EXUDATES])
        return np.concatenate([*np.log1p(histograms), depth_and_spread(exudates)]).astype(np.float32)

    def scores(self, features: Array) -> Array:
        """One ranking score serves for every level."""
        return KernelMachine(**self.machine).margins(features[None])[0].repeat(4)
