"""Each published method's own comparison: `python -m tests.benchmarks.method_comparisons TABLE...`.

Tables with lesion masks compare the contours, those with vessel masks the vessels, and those with grades the
classifiers, which learn from folds 2-4. It prints Markdown tables of the reporting fold.
"""

import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import typer
from skimage.segmentation import chan_vese
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from retinaq.shared.domain import Layer, Method
from retinaq.workers.enhancement.field_of_view import read_field
from retinaq.workers.evaluation.figures import auc, ranking_efficiency
from retinaq.workers.labels import CALIBRATION_FOLD, REPORTING_FOLD, read_sets
from retinaq.workers.methods import load
from retinaq.workers.methods.bayes_svm.fuzzy_c_means import fuzzy_c_means
from retinaq.workers.methods.bayes_svm.machines import fit_classifiers
from retinaq.workers.methods.bayes_svm.ranking import rank_features
from retinaq.workers.methods.bayes_svm.training import FEATURES_KEPT
from retinaq.workers.methods.bpn import compared_vessels
from retinaq.workers.methods.common.background import subtract_background
from retinaq.workers.methods.common.candidates import search_area
from retinaq.workers.methods.common.examples import Examples, choose_rows
from retinaq.workers.methods.common.working_picture import SIDE, green, working_picture
from retinaq.workers.methods.dfir.training import fit_ranker, select_windows
from retinaq.workers.methods.lbacs_lstm.contour_windows import lbacs
from retinaq.workers.methods.lbacs_lstm.level_set import binary_step, boundary_indicator, evolve
from retinaq.workers.methods.training import anatomy_of
from retinaq.workers.process_pool import over_each
from retinaq.workers.segmentation import vessels
from retinaq.workers.segmentation.layers import LESIONS, THRESHOLD
from retinaq.workers.training.field_cache import read_mask


def level_set(pictures, start, rho):
    return evolve(binary_step(start), boundary_indicator(pictures, rho=rho), steps=12) < 0


def active_contour(pictures, start):
    found = [
        chan_vese(p, max_num_iter=50, init_level_set=-binary_step(s)) for p, s in zip(pictures, start, strict=True)
    ]
    return np.array(found, bool).reshape(start.shape)


CLASSIFIED = load(Method.BAYES_SVM), load(Method.DFIR)
CONTOURS = {
    "No contour: the starting mask": lambda _, start: start,
    "Plain level set": partial(level_set, rho=1),
    "Plain active contour (Chan-Vese)": active_contour,
    "Step 1 alone (LSMIBIF)": partial(level_set, rho=None),
    "Both steps (LBACS)": lbacs,
}
VESSELS = {
    "Top-hat and bottom-hat": vessels.top_hat_vessels,
    "Kirsch templates": compared_vessels.kirsch_vessels,
    "Local entropy": compared_vessels.local_entropy_vessels,
    "Median filtering": compared_vessels.median_vessels,
}


def overlap(found, drawn):
    return (found & drawn).sum(), found.sum(), drawn.sum()


def scored(overlaps):
    """Dice, recall and precision of the pixels of all photographs together."""
    both, found, drawn = np.moveaxis(np.sum(overlaps, axis=0), -1, 0)
    return np.stack([2 * both / (found + drawn), both / drawn, both / found], axis=-1)


def show(title, headings, lines):
    print(f"\n| {' | '.join([title, *headings])} |\n|{' --- |' * (len(headings) + 1)}")
    for name, figures in lines:
        print(f"| {' | '.join([name, *(f'{figure:.3f}' for figure in figures)])} |")


def contour_overlaps(pipeline, row):
    field, method = read_field(row.path.read_bytes()), load(Method.LBACS_LSTM)
    enhanced, anatomy = method.enhance(field), anatomy_of(field, pipeline.models)
    drawn = {kind: read_mask(row, kind, field.frame, SIDE) for kind in LESIONS}

    def by_shade(layers):
        return [np.maximum(layers[one], layers[other]) >= THRESHOLD for one, other in (LESIONS[:2], LESIONS[2:])]

    segmented = (method.segment(enhanced, anatomy, contour) for contour in CONTOURS.values())
    return [list(map(overlap, by_shade(layers), by_shade(drawn))) for layers in segmented]


def vessel_overlaps(_, row):
    field = read_field(row.path.read_bytes())
    enhanced, drawn = load(Method.BPN).enhance(field), read_mask(row, Layer.VESSELS, field.frame, SIDE) >= THRESHOLD
    return [overlap(find(enhanced["enhanced"], enhanced["mask"]) > 0, drawn) for find in VESSELS.values()]


def fuzzy_features(field, anatomy):
    """After a median filter: five cluster centres, and the area and count of the darkest and the brightest cluster."""
    pixels, mask = working_picture(field)
    contrast, area = subtract_background(cv2.medianBlur(green(pixels), 3), mask), search_area(mask, anatomy)
    centres = fuzzy_c_means(contrast[area], 5)
    clusters = area & (contrast < centres[:2].mean()), area & (contrast > centres[-2:].mean())
    return np.append(centres, np.log1p([(c.sum(), cv2.connectedComponents(np.uint8(c))[0]) for c in clusters]))


def described(pipeline, row):
    field = read_field(row.path.read_bytes())
    anatomy = anatomy_of(field, pipeline.models)
    own = [each.describe(each.segment(each.enhance(field), anatomy), anatomy) for each in CLASSIFIED]
    return fuzzy_features(field, anatomy), *own


def compare_classifiers(learnt, reported, model_dir):
    (fuzzy, c3d, windows), (fuzzy_test, c3d_test, windows_test) = (
        [Examples.of(rows, column) for column in zip(*over_each(described, rows, model_dir, "Measuring"), strict=True)]
        for rows in (learnt, reported)
    )
    sources, grades = np.array([row.source for row in reported]), fuzzy_test.grades
    names = list(dict.fromkeys(sources.tolist()))

    def by_set(figure, truth, scores):
        return [figure(truth[sources == name], scores[sources == name]) for name in names]

    plain = make_pipeline(StandardScaler(), SVC()).fit(fuzzy.values, fuzzy.grades >= 2)
    margins = {"Median filter, fuzzy C-means, plain SVM": plain.decision_function(fuzzy_test.values)}
    ranked = rank_features(c3d.values, c3d.grades)
    for name, kept in (f"All {len(ranked)}", ranked), (f"Best {FEATURES_KEPT}", ranked[:FEATURES_KEPT]):
        margins[f"{name} C3D features"] = fit_classifiers(c3d.values, kept, c3d.above).margins(c3d_test.values)[:, 1]
    show("Referable AUC", names, [(name, by_set(auc, grades >= 2, each)) for name, each in margins.items()])

    lines = []
    for count in range(1, 9):
        started = time.process_time()
        columns = select_windows(windows, count)
        seconds = time.process_time() - started
        scores = fit_ranker(windows.values, columns, windows.grades).margins(windows_test.values)[:, 0]
        lines.append((str(count), [*by_set(ranking_efficiency, grades, scores), seconds]))
    show("Windows", [*names, "Selection, s"], lines)


def main(tables: list[Path], model_dir: Path | None = None):
    rows = read_sets(tables)
    reported = [row for row in rows if row.fold == REPORTING_FOLD]
    if drawn := [row for row in reported if set(LESIONS) <= set(row.masks)]:
        figures = scored(over_each(contour_overlaps, drawn, model_dir, "Contours"))[..., 0]
        show(f"Dice, {len(drawn)} photographs", ["Dark lesions", "Bright lesions"], zip(CONTOURS, figures, strict=True))
    if drawn := [row for row in reported if Layer.VESSELS in row.masks]:
        figures = scored(over_each(vessel_overlaps, drawn, model_dir, "Vessels"))
        show(f"Vessels, {len(drawn)} photographs", ["Dice", "Recall", "Precision"], zip(VESSELS, figures, strict=True))
    if graded := [row for row in reported if row.grade is not None]:
        compare_classifiers([row for row in choose_rows(rows, 0) if row.fold != CALIBRATION_FOLD], graded, model_dir)


if __name__ == "__main__":
    typer.run(main)
