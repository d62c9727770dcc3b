"""Drawn pictures whose answers are known."""

import cv2
import numpy as np

from retinaq.shared.assessment import Frame
from retinaq.workers.enhancement.field_of_view import Field
from retinaq.workers.segmentation.anatomy import Anatomy

DISC, DISC_RADIUS = (400, 256), 34
DOTS = [(150, 120), (120, 300), (300, 400)]
BLOTS = [(200, 400), (280, 110)]
EXUDATES = [(130, 220), (160, 260), (260, 350), (230, 210)]


def circle(side, centre, radius):
    return cv2.circle(np.zeros((side, side), np.uint8), centre, radius, 1, -1) > 0


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def vessel_mask():
    mask = np.zeros((512, 512), np.uint8)
    for end, width in ((60, 160), 5), ((70, 370), 5), ((370, 50), 3), ((380, 460), 3):
        cv2.line(mask, DISC, end, 255, width)
    return mask


def field_of(pixels):
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    outline = 0.5 + 0.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    return Field(pixels, outline, Frame(width=512, height=512, left=0, top=0, side=512))


def retina(diseased):
    """An unevenly lit field with a disc and vessels, and perhaps dots, blots and exudates."""
    shade = np.ones((512, 512), np.float32)
    shade[circle(512, DISC, DISC_RADIUS)] = 1.6
    shade[vessel_mask() > 0] *= 0.78
    for centres, radius, factor in [(DOTS, 1, 0.7), (BLOTS, 5, 0.7), (EXUDATES, 3, 1.35)] * diseased:
        for centre in centres:
            shade[circle(512, centre, radius)] = factor
    shade = cv2.GaussianBlur(shade, (0, 0), 0.7) * np.linspace(0.8, 1.1, 512)
    shade += np.random.default_rng(0).normal(0, 0.015, shade.shape)
    pixels = (shade * circle(512, (256, 256), 256))[..., None] * (40, 100, 140)
    return field_of(pixels.clip(0, 255).astype(np.uint8))


def anatomy(in_view=True):
    """The drawn retina's, or that of a picture in which nothing was found."""
    centre = DISC[0] // 4, DISC[1] // 4
    parts = circle(128, centre, DISC_RADIUS // 4), circle(128, centre, 4), circle(128, (50, 64), 1)
    return Anatomy(np.where(np.array(parts) & in_view, 8, -8).astype(np.float32), np.full(8, 4.0 if in_view else -4.0))
