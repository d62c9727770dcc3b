"""`lbacs-lstm`: level sets and adaptive contours outline the lesions, and an LSTM reads their textures in turn."""

import cv2
import numpy as np

from retinaq.workers.arrays import Array, Arrays
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.methods.common.background import smooth_contrast
from retinaq.workers.methods.common.candidates import prominence, search_area
from retinaq.workers.methods.common.equalisation import clahe_colour
from retinaq.workers.methods.common.lesion_kinds import lesion_layers
from retinaq.workers.methods.common.published_method import CALIBRATION, CUTS, NETWORK, PublishedMethod
from retinaq.workers.methods.common.texture import co_occurrence, oriented_gradients, ternary_patterns
from retinaq.workers.methods.common.working_picture import SIDE, green, working_picture
from retinaq.workers.methods.lbacs_lstm.contour_windows import WINDOW, Contour, Windows, lbacs, outline
from retinaq.workers.methods.lbacs_lstm.sharpening import smooth_and_sharpen
from retinaq.workers.segmentation.anatomy import Anatomy

REGIONS = 40  # in a sequence: half of them dark and half bright
SHAPE_FEATURES, TEXTURE_FEATURES = 5, 64
_OUTLINED = 64  # of each shade


class LbacsLstm(PublishedMethod):
    files = NETWORK, CALIBRATION, CUTS

    def enhance(self, field: Field) -> Arrays:
        pixels, mask = working_picture(field)
        pixels[..., 1] = smooth_and_sharpen(green(pixels))
        return {"mask": mask, "enhanced": green(clahe_colour(pixels))}

    def segment(self, enhanced: Arrays, anatomy: Anatomy, contour: Contour = lbacs) -> Arrays:
        """The layers, and for the strongest regions a window of the picture and a row: shade, prominence, area."""
        plane, mask = enhanced["enhanced"], enhanced["mask"]
        prominent = prominence(smooth_contrast(plane, mask), search_area(mask, anatomy))
        found, windows, regions = [], [], []
        for shade, spots in enumerate(prominent):
            places = Windows.on_peaks(spots, _OUTLINED)
            masks = outline(plane, spots, places, contour)
            found.append(places.paste(masks, SIDE))
            areas = masks.sum(axis=(1, 2))
            kept = np.flatnonzero(areas)[: REGIONS // 2]
            windows.append(places.cut(plane)[kept])
            regions.append(
                np.column_stack([np.full(len(areas), shade), spots[places.rows, places.columns], areas])[kept]
            )
        layers = lesion_layers(found[0], found[1], prominent)
        return layers | {"windows": np.concatenate(windows), "regions": np.concatenate(regions)}

    def measure(self, segmented: Arrays, anatomy: Anatomy) -> Array:
        """A row for each region, the most prominent last, after as many rows of zeros as make up the length."""
        sequence = np.zeros((REGIONS, SHAPE_FEATURES + TEXTURE_FEATURES), np.float32)
        if count := len(segmented["regions"]):
            bright, peaks, areas = segmented["regions"].T
            strength, size = np.log(peaks / 2), np.log(areas) / np.log(WINDOW**2)
            shapes = np.column_stack([1 - bright, bright, (1 - bright) * strength, bright * strength, size])
            windows = segmented["windows"]
            levelled = np.array([cv2.add(window, 128 - float(np.median(window))) for window in windows])
            textures = [texture(levelled) for texture in (ternary_patterns, co_occurrence, oriented_gradients)]
            sequence[-count:] = np.hstack([shapes, *textures])[np.argsort(peaks, kind="stable")]
        return sequence

    def scores(self, features: Array) -> Array:
        return self.network(features)[0]
