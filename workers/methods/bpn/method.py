"""`bpn`: vessel and lesion measurements, read by a back-propagation network."""

import numpy as np
from scipy.special import logit

from retinaq.shared.domain import Layer
from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.features.vessel_tree import measure_tree
from retinaq.workers.methods.bpn.mean_shift import mean_shift_disc
from retinaq.workers.methods.common.background import smooth_contrast
from retinaq.workers.methods.common.burden import lesion_areas
from retinaq.workers.methods.common.candidates import prominence, search_area
from retinaq.workers.methods.common.equalisation import clahe, equalise
from retinaq.workers.methods.common.gabor import deepen_lines
from retinaq.workers.methods.common.lesion_kinds import thresholded_lesions
from retinaq.workers.methods.common.published_method import CALIBRATION, CUTS, NETWORK, PublishedMethod
from retinaq.workers.methods.common.texture import grey_statistics
from retinaq.workers.methods.common.working_picture import SIDE, green, working_picture
from retinaq.workers.segmentation.anatomy import Anatomy
from retinaq.workers.segmentation.layers import present
from retinaq.workers.segmentation.vessels import top_hat_vessels


class Bpn(PublishedMethod):
    files = NETWORK, CALIBRATION, CUTS

    def enhance(self, field: Field) -> Arrays:
        pixels, mask = working_picture(field)
        plane = green(pixels)
        return {"green": plane, "mask": mask, "enhanced": clahe(equalise(deepen_lines(plane), mask))}

    def segment(self, enhanced: Arrays, anatomy: Anatomy) -> Arrays:
        plane, mask, landmarks = enhanced["green"], enhanced["mask"], anatomy.landmarks
        contrast = smooth_contrast(plane, mask)
        disc = (
            mean_shift_disc(plane, landmarks.disc, landmarks.disc_diameter) if landmarks.disc else np.zeros_like(mask)
        )
        return thresholded_lesions(contrast, prominence(contrast, search_area(mask, anatomy))) | {
            Layer.VESSELS: top_hat_vessels(enhanced["enhanced"], mask),
            Layer.DISC: disc,
            "green": plane,
            "mask": mask,
        }

    def measure(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        tree = measure_tree(segmented[Layer.VESSELS], segmented["green"])
        sizes = [np.sqrt(present(part).mean()) for part in (segmented[Layer.DISC], anatomy.cup(SIDE))]
        texture = np.arcsinh(grey_statistics(segmented["green"], segmented["mask"]))
        return np.concatenate([lesion_areas(segmented), np.log1p(tree), sizes, texture]).astype(np.float32)

    def scores(self, features: Array) -> Array:
        """The first output says whether the eye is abnormal, and the others say how far if it is."""
        abnormal, *stages = self.network(features)[0].astype(float)
        return np.asarray(logit(np.clip(abnormal * np.array([1, *stages]), 1e-6, 1 - 1e-6)))
