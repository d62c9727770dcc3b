"""Draw each published method's stages on the demo photograph, into docs/images: `python -m tests.method_figures`."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from retinaq.services.client.demo import write_demo
from retinaq.shared.domain import Layer, Method
from retinaq.workers.enhancement.field_of_view import read_field
from retinaq.workers.features.vessel_tree import centre_lines, crossing_numbers
from retinaq.workers.grading.calibration import exceedance
from retinaq.workers.methods import METHODS, load
from retinaq.workers.methods.common.working_picture import working_picture
from retinaq.workers.methods.dfir.method import CUP_WINDOWS, FIELD_WINDOWS, GROUPS
from retinaq.workers.methods.training import anatomy_of
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD

IMAGES = Path(__file__).parents[1] / "docs" / "images"
COLOURS = (255, 60, 255), (40, 110, 255), (60, 255, 60), (0, 255, 255)  # of LESIONS


def picture(axes, title, pixels, **scale):
    axes.imshow(pixels, cmap=scale.pop("cmap", "gray"), **scale)
    axes.set_title(title)
    axes.axis("off")


def tiled(tiles, columns):
    tiles = np.pad(tiles, ((0, -len(tiles) % columns), (1, 1), (1, 1)), constant_values=tiles.max())
    return np.block([list(row) for row in tiles.reshape(-1, columns, *tiles.shape[1:])])


def draw_regions(axes, segmented, _):
    picture(axes, "Features: a window for each region", tiled(segmented["windows"], 7))


def draw_stack(axes, _, measured):
    picture(axes, "Features: the C3D's six planes", tiled(measured, 3), cmap="magma")


def draw_histograms(axes, _, measured):
    names = [f"cup {h}x{w}" for h, w in CUP_WINDOWS] + [f"{h}x{w}" for h, w in FIELD_WINDOWS]
    axes.imshow(measured[: len(GROUPS)].reshape(len(names), -1), cmap="magma")
    axes.set_yticks(range(len(names)), names)
    axes.set_xticks((1, 5, 10), ("dark", "even", "bright"))
    axes.set_title("Features: a histogram a window")


def draw_tree(axes, segmented, _):
    picture(
        axes, "Features: ends (blue), branches (red)", np.maximum(segmented[Layer.VESSELS], segmented[Layer.DISC] // 2)
    )
    crossings = crossing_numbers(centre_lines(segmented[Layer.VESSELS]))
    for nodes, colour in (crossings == 1, "deepskyblue"), (crossings >= 3, "red"):
        axes.scatter(*np.nonzero(nodes)[::-1], s=3, color=colour)


FEATURES = {
    Method.LBACS_LSTM: draw_regions,
    Method.BAYES_SVM: draw_stack,
    Method.DFIR: draw_histograms,
    Method.BPN: draw_tree,
}


def draw(name, field, anatomy):
    method = load(name)
    enhanced = method.enhance(field)
    segmented = method.segment(enhanced, anatomy)
    measured = method.measure(segmented, anatomy)
    figure = Figure(figsize=(13, 3.4), layout="constrained")
    first, second, third, fourth = figure.subplots(1, 4)
    plane, inside = enhanced["enhanced"].astype(float), enhanced["mask"] > 0
    low, high = np.percentile(plane[inside], (0.2, 99.8))
    picture(first, "Enhancement", np.where(inside, plane, low), vmin=low, vmax=high)
    pixels = cv2.cvtColor(working_picture(field)[0], cv2.COLOR_BGR2RGB) * inside[..., None]
    for kind, colour in zip(LESIONS, COLOURS, strict=True):
        if kind in segmented:
            pixels[segmented[kind] >= THRESHOLD] = colour
    picture(second, "Segmentation", pixels)
    FEATURES[name](third, segmented, measured)
    fourth.bar(range(5), -np.diff([1, *exceedance(method.grade(method.features(measured))), 0]), color="#0072b2")
    fourth.set(title="Grading", xlabel="grade", ylabel="probability", ylim=(0, 1))
    figure.savefig(IMAGES / f"method-{name}.jpg", dpi=90, pil_kwargs={"quality": 80, "optimize": True})


def main():
    with tempfile.TemporaryDirectory() as folder:
        write_demo(Path(folder))
        field = read_field((Path(folder) / "synthetic-3_right.jpg").read_bytes())
    anatomy = anatomy_of(field, ModelFolder())
    for name in METHODS:
        draw(name, field, anatomy)


if __name__ == "__main__":
    main()
