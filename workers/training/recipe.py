"""Train the networks of a model folder."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from safetensors.torch import load_file

from retinaq.shared.domain import Layer
from retinaq.workers.labels import BRIGHT_LESIONS, CALIBRATION_FOLD, LabelError, Labelled
from retinaq.workers.model.folder import TEACHER, TRAINABLE_GRADER, ModelFolder
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.process_pool import in_threads
from retinaq.workers.training import export, magnifier_examples
from retinaq.workers.training.detail import Detail
from retinaq.workers.training.detail_examples import DetailExamples
from retinaq.workers.training.detail_stages import BAGS, label_vessels, learn_from_grades, learn_from_masks
from retinaq.workers.training.distillation import DetailPupil, GraderPupil, both_views
from retinaq.workers.training.fitting import Schedule, fit, kept
from retinaq.workers.training.grader import Grader, GraderExamples
from retinaq.workers.training.magnifier import Magnifier
from retinaq.workers.training.run import Run
from retinaq.workers.training.survey import Survey, train_survey
from retinaq.workers.training.teacher import Teacher, pictures_and_patches

_BATCH = 16
_BAGS = 8  # in a step of the magnifier
_LONGEST_FINE_TUNING = 3000
_KEPT_OF_START = 0.4  # weights between a fine-tuning's start and its end grade better than either


def _outside_calibration(rows: Sequence[Labelled], *scarce: str) -> list[Labelled]:
    """Masks are too scarce to hold back, and no threshold is chosen on them."""
    return [row for row in rows if row.fold != CALIBRATION_FOLD or any(name in row.masks for name in scarce)]


def survey(run: Run) -> None:
    rows = _outside_calibration(run.rows, Layer.DISC)
    if not (any(row.fovea for row in rows) and any(row.masks.get(Layer.CUP) for row in rows)):
        raise LabelError(
            "The survey network needs photographs with disc and fovea centres, and some with disc and cup masks."
        )
    torch.manual_seed(run.seed)
    network = Survey()
    if run.fine_tune:
        export.restore_survey(network, run.start)
        network.encoder.settle()
        schedule = Schedule(run.steps or 2000, _BATCH, 4e-4, run.seed)
    else:
        network.encoder.load_imagenet()
        schedule = Schedule(run.steps or 4000, _BATCH, 1.5e-3, run.seed)
    unaided = 0 if run.fine_tune else schedule.steps // 3
    train_survey(network, rows, run.cache, schedule, run.workspace / "survey.pt", unaided)
    export.export_survey(network, run.out)


def _detail_examples(run: Run) -> DetailExamples:
    examples = DetailExamples(_outside_calibration(run.rows, Layer.HAEMORRHAGES, BRIGHT_LESIONS), run.cache)
    if not (examples.lesions and examples.vessels and examples.healthy):
        raise LabelError(
            "The detail network needs photographs with lesion masks, some with vessel masks, and some of grade 0."
        )
    return examples


def teacher(run: Run) -> None:
    pictures, patches = GraderExamples(_outside_calibration(run.rows), run.cache), _detail_examples(run)
    checkpoint, find = run.workspace / "teacher.pt", Pipeline(run.out).models.find_layers
    patches.hold_every_picture()
    patches.aim_at_suspects(find)
    label_vessels(patches, find, checkpoint)
    torch.manual_seed(run.seed)
    network = Teacher()
    network.encoder.load_imagenet()
    schedule = Schedule(run.steps or 4000, 2 * _BATCH, 1e-3, run.seed)
    fit(network, partial(pictures_and_patches, pictures, patches), schedule, checkpoint)
    export.export_trainable(network, run.out / TEACHER)


def detail(run: Run) -> None:
    examples = _detail_examples(run)
    torch.manual_seed(run.seed)
    network = Detail()
    if run.fine_tune:
        export.restore_detail(network, run.start)
        served = run.start
    else:
        schedule = Schedule(run.steps or 19200, _BATCH, 3e-3, run.seed)
        learn_from_masks(network, examples, schedule, run.workspace / "detail-masks.pt")
        export.export_detail(network, served := run.out, examples.whole_pictures())
    if run.teacher:
        examples.add_undrawn()
        examples.hold_every_picture()
        examples.aim_at_suspects(Pipeline(served).models.find_layers)
        schedule = Schedule(run.steps or 12000, 4 * _BATCH, 1e-3, run.seed + 1)
        fit(DetailPupil(network, run.teacher), examples, schedule, run.workspace / "detail-pupil.pt")
    else:
        schedule = Schedule(run.steps or 6000, BAGS, 1e-3, run.seed + 1)
        graded = _outside_calibration(run.rows)
        learn_from_grades(network, Pipeline(served), examples, graded, schedule, run.workspace / "detail-grades.pt")
    export.export_detail(network, run.out, examples.whole_pictures())


def magnifier(run: Run) -> None:
    """It learns on the suspects of the detail network that it will serve with."""
    rows = magnifier_examples.choose_rows(_outside_calibration(run.rows, *magnifier_examples.MASKS), run.cache)
    checkpoint, served = run.workspace / "magnifier.pt", Pipeline(run.out)
    suspects = in_threads(partial(magnifier_examples.suspects_of, served), rows)
    found = kept(checkpoint, "suspects", lambda: {"all": np.stack(list(suspects))})
    torch.manual_seed(run.seed)
    network = Magnifier()
    if run.fine_tune and ModelFolder(run.start).has_magnifier:
        export.restore_magnifier(network, run.start)
        schedule = Schedule(run.steps or min(max(len(rows) // 2, 50), _LONGEST_FINE_TUNING), _BAGS, 5e-5, run.seed)
    else:
        network.encoder.load_imagenet()
        schedule = Schedule(run.steps or 11000, _BAGS, 1.5e-4, run.seed)
    fit(network, magnifier_examples.MagnifierExamples(rows, found["all"], run.cache), schedule, checkpoint)
    export.export_magnifier(network, run.out)


def grader(run: Run) -> None:
    examples = GraderExamples(_outside_calibration(run.rows), run.cache)
    torch.manual_seed(run.seed)
    network, checkpoint = Grader(), run.workspace / "grader.pt"
    if run.fine_tune:
        network.load_state_dict(start := load_file(run.start / TRAINABLE_GRADER))
    else:
        network.encoder.load_imagenet()
    if run.teacher:
        schedule = Schedule(run.steps or 6000, 4 * _BATCH, 1e-3, run.seed)
        fit(GraderPupil(network, run.teacher), partial(both_views, examples), schedule, checkpoint)
    elif run.fine_tune:
        network.encoder.settle()
        steps = run.steps or min(max(len(examples.lessons) // 2, 50), _LONGEST_FINE_TUNING)
        rate = 3e-4 * (steps / _LONGEST_FINE_TUNING) ** 0.5  # gently on a small set, or it forgets the large ones
        fit(network, examples, Schedule(steps, _BATCH, rate, run.seed), checkpoint)
        for name, weights in network.state_dict().items():
            if weights.is_floating_point():
                weights.lerp_(start[name].float(), _KEPT_OF_START)
    else:
        fit(network, examples, Schedule(run.steps or 1800, _BATCH, 8e-4, run.seed), checkpoint)
    export.export_grader(network, run.out)
