"""`bayes-svm`: density thresholds and block comparison, a small C3D, and support vector machines under Bayes' rule."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.methods.bayes_svm.block_kernel import normalised_gaussian
from retinaq.workers.methods.bayes_svm.blocks import block_moments, marked_pixels
from retinaq.workers.methods.bayes_svm.density_thresholds import Shade, best_scoring, density_thresholds
from retinaq.workers.methods.bayes_svm.posteriors import BayesRule
from retinaq.workers.methods.common.candidates import prominence, search_area, threshold_spots
from retinaq.workers.methods.common.gabor import blob_response
from retinaq.workers.methods.common.kernel_machine import KernelMachine
from retinaq.workers.methods.common.lesion_kinds import as_prominence, lesion_layers
from retinaq.workers.methods.common.published_method import CALIBRATION, CUTS, MACHINE, NETWORK, PublishedMethod
from retinaq.workers.methods.common.working_picture import green, working_picture
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import LESIONS

GRID = 16
_SIGMA = 1.6  # of the Gabor-like filter, both ways
_WAVELENGTH = 32


class BayesSvm(PublishedMethod):
    files = NETWORK, MACHINE, CALIBRATION, CUTS

    def enhance(self, field: Field) -> Arrays:
        pixels, mask = working_picture(field)
        return {"mask": mask, "enhanced": normalised_gaussian(green(pixels), mask).astype(np.float16)}

    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        contrast, area = enhanced["enhanced"].astype(np.float32), search_area(enhanced["mask"], anatomy)
        depth, height = density_thresholds(contrast, area)
        shades = (contrast < -depth) * np.uint8(Shade.DARK) + (contrast > height) * np.uint8(Shade.BRIGHT)
        response = blob_response(contrast, min(max(depth, height) * _SIGMA / _WAVELENGTH, 0.25), _SIGMA)
        shades[best_scoring(response, shades, area) != shades] = Shade.BACKGROUND
        prominent, moments = prominence(contrast, area), block_moments(contrast, response)
        dark = marked_pixels((shades == Shade.DARK) & threshold_spots(-contrast, prominent.dark), moments)
        bright = marked_pixels((shades == Shade.BRIGHT) & threshold_spots(contrast, prominent.bright), moments)
        return lesion_layers(dark, bright, prominent) | {"response": (response * area).astype(np.float16)}

    def measure(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        """The C3D's input: a stack of six planes from dark to bright, each pooled to its peak in a coarse grid."""
        response = segmented["response"].astype(np.float32)
        lesions = [as_prominence(_peaks(segmented[kind])) for kind in LESIONS]
        return np.log1p(np.stack([_peaks(-response), *lesions, _peaks(response)]).clip(0))

    def features(self, measured: Array) -> Array:
        return self.network(measured)[0]

    def scores(self, features: Array) -> Array:
        return np.asarray(KernelMachine(**self.machine).margins(features[None])[0])

    def grade(self, features: Array) -> Array:
        return BayesRule(**self.calibration).logits(self.scores(features))


def _peaks(plane: Array) -> Array:
    cell = len(plane) // GRID
    return cv2.dilate(plane, np.ones((cell, cell), np.uint8), anchor=(0, 0))[::cell, ::cell]
