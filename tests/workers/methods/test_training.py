from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from retinaq.shared.domain import Method
from retinaq.workers.evaluation.figures import auc
from retinaq.workers.labels import LabelError, Labelled
from retinaq.workers.methods import METHODS, load
from retinaq.workers.methods.common.examples import MOST_OF_A_SET, Examples, choose_rows
from retinaq.workers.methods.training import fit_method, train_method
from retinaq.workers.model.folder import ModelFolder
from retinaq.workers.model.network import ServedNetwork
from retinaq.workers.training.run import Run
from tests.workers.methods import drawings

FRAMEWORKS = "retinaq.workers.methods.common.frameworks"
NO_KERAS = "the `train` extra is not installed"


def labelled(count, source="camp", grade=lambda index: index // 5 % 5, folder=Path()):
    return [Labelled(source, folder / f"{index}.jpg", str(index), index % 5, grade(index)) for index in range(count)]


def test_a_small_set_is_used_whole_and_a_large_one_by_grade_but_never_the_reporting_fold():
    mostly_healthy = labelled(10_000, "large", lambda index: max(index // 5 % 20 - 15, 0))
    chosen = choose_rows(labelled(250, "small") + mostly_healthy, seed=0)
    assert {row.fold for row in chosen} == {1, 2, 3, 4}
    assert sum(row.source == "small" for row in chosen) == 200
    assert Counter(row.grade for row in chosen if row.source == "large") == dict.fromkeys(range(5), MOST_OF_A_SET // 5)


def test_a_missing_grade_is_named():
    with pytest.raises(LabelError, match="grade 4"):
        choose_rows(labelled(500, grade=lambda index: index // 5 % 4), seed=0)


def test_an_unreadable_photograph_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0}, raising=False)
    rows = labelled(250, folder=tmp_path)
    for row in rows:
        row.path.write_text("not a photograph")
    with pytest.raises(LabelError, match=r"\d+\.jpg"):
        train_method(Run(rows, tmp_path / "out", ModelFolder().path), Method.DFIR)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("method", METHODS)
def test_a_rebuilt_method_learns_what_its_labels_say(method, tmp_path):
    """The labels are upside down, so the shipped parameters could not pass."""
    if method is not Method.DFIR:
        pytest.importorskip(FRAMEWORKS, reason=NO_KERAS)
    steps, anatomy, random = load(method), drawings.anatomy(), np.random.default_rng(0)
    sick, well = (
        steps.measure(steps.segment(steps.enhance(drawings.retina(d)), anatomy), anatomy) for d in (True, False)
    )
    rows = labelled(250)
    values = [(sick + (well - sick) * row.grade / 4) * random.normal(1, 0.05, sick.shape).astype("f") for row in rows]
    seen, unseen = (Examples.of(rows[part], values[part]) for part in (slice(200), slice(200, None)))
    (tmp_path / method).mkdir()
    fit_method(method, seen, tmp_path / method, seed=0)
    rebuilt = load(method, tmp_path)
    logits = np.array([rebuilt.grade(rebuilt.features(each)) for each in unseen.values])
    assert auc(unseen.grades >= 2, logits[:, 1]) > 0.95
    assert rebuilt.version != steps.version


def test_the_exported_lstm_ties_its_input_gate_to_one_less_the_forget_gate(tmp_path):
    keras = pytest.importorskip(FRAMEWORKS, reason=NO_KERAS).keras
    from retinaq.workers.methods.common.keras_fitting import export
    from retinaq.workers.methods.lbacs_lstm.network import tied_lstm

    sequences = np.random.default_rng(0).normal(size=(8, 6, 3)).astype(np.float32)
    model = keras.Sequential([keras.Input((6, 3)), tied_lstm(4)])
    model.compile(keras.optimizers.SGD(1.0), "mse", jit_compile=False)
    model.train_on_batch(sequences, np.ones((8, 4)))
    export(model, tmp_path / "lstm.onnx")
    kernel, recurrent, bias = model.get_weights()
    hidden = cell = np.zeros(4)
    for step in sequences[0]:
        _, forget, new, output = np.split(step @ kernel + hidden @ recurrent + bias, 4)
        kept = 1 / (1 + np.exp(-forget))
        cell = kept * cell + (1 - kept) * np.tanh(new)
        hidden = np.tanh(cell) / (1 + np.exp(-output))
    assert ServedNetwork(tmp_path / "lstm.onnx")(sequences[0])[0] == pytest.approx(hidden, abs=1e-5)
