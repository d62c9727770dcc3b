"""Put one labelled photograph through the pipeline, and keep what the figures need."""

import time
from dataclasses import dataclass

import cv2
import numpy as np

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Layer, Method, Status, mask_name
from retinaq.shared.masks import in_original
from retinaq.workers.arrays import Array
from retinaq.workers.labels import Labelled, drawn_mask
from retinaq.workers.pipeline import Pipeline


@dataclass(frozen=True)
class Trial:
    row: Labelled
    assessment: Assessment
    seconds: float  # of one core
    tallies: dict[Layer, Array]  # pixels by truth (2) and by 8-bit probability (256), in the original's frame

    @property
    def graded(self) -> bool:
        return self.assessment.status is Status.GRADED


def run_trial(method: Method, pipeline: Pipeline, row: Labelled) -> Trial:
    drawn = [layer for layer in Layer if layer in row.masks]
    original = row.path.read_bytes()
    pipeline.warm_up(method=method)
    started = time.process_time()
    output = pipeline.assess(original, method, keep_masks=bool(drawn))
    seconds = time.process_time() - started
    tallies = {}
    if frame := output.assessment.frame:
        for layer in drawn:
            mask = cv2.imdecode(np.frombuffer(output.pictures[mask_name(layer)], np.uint8), cv2.IMREAD_GRAYSCALE)
            found, truth = in_original(np.asarray(mask, np.uint8), frame), drawn_mask(row, layer, frame)
            tallies[layer] = cv2.calcHist([truth, found], [0, 1], None, [2, 256], [0, 256, 0, 256]).astype(np.int64)
    return Trial(row, output.assessment, seconds, tallies)
