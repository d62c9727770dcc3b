import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Laterality, Status
from retinaq.workers.evaluation import figures
from retinaq.workers.evaluation.trial import Trial
from retinaq.workers.labels import Labelled
from tests.support.photograph_files import retina, saved
from tests.support.stack import retinaq

RANDOM = np.random.default_rng(0)
TRUTH = RANDOM.integers(0, 5, 300)
GIVEN = np.clip(TRUTH + RANDOM.integers(-2, 3, 300), 0, 4)


def test_statistics_agree_with_scikit_learn():
    assert figures.auc(TRUTH >= 2, GIVEN) == pytest.approx(metrics.roc_auc_score(TRUTH >= 2, GIVEN))
    assert figures.kappa(TRUTH, GIVEN) == pytest.approx(metrics.cohen_kappa_score(TRUTH, GIVEN, weights="quadratic"))
    tallies = np.bincount(256 * (TRUTH >= 3) + 60 * GIVEN, minlength=512).reshape(1, 2, 256)
    with np.errstate(invalid="ignore"):
        assert figures.average_precision(tallies) == pytest.approx(metrics.average_precision_score(TRUTH >= 3, GIVEN))
    assert figures.dice(tallies) == pytest.approx(metrics.f1_score(TRUTH >= 3, 60 * GIVEN >= 128))


def test_ranking_efficiency_counts_pairs():
    worse = np.subtract.outer(TRUTH, TRUTH) > 0
    expected = ((np.sign(np.subtract.outer(GIVEN, GIVEN)) + 1) / 2)[worse].mean()
    assert figures.ranking_efficiency(TRUTH, GIVEN) == pytest.approx(expected)


def trial(patient, eye, truth, given):
    row = Labelled("set", Path(f"{patient}{eye}"), patient, 0, truth, eye=eye)
    if given is None:
        return Trial(row, Assessment(status=Status.UNGRADABLE, reason="hazy"), 0, {})
    chances = {"p_referable": given / 5, "p_severe": given / 9, "severity": given, "macula_visible": True}
    found = Assessment(status=Status.GRADED, grade=given, flagged=given >= 3, referable=given >= 2, **chances)
    return Trial(row, found, 0, {})


def test_an_ungradable_eye_counts_as_a_referral():
    left, right = Laterality
    eyes = [("a", left, 0, 0), ("a", right, 0, None), ("b", left, 0, 0), ("c", left, 4, None), ("d", left, 3, 3)]
    found = {name: figure.value for name, figure in figures.measure([trial(*eye) for eye in eyes]).items()}
    assert (found["Other patients cleared"], found["Referable patients not cleared"]) == (0.5, 1)
    assert (found["Severe patients flagged"], found["Severe patients cleared"]) == (0.5, 0)
    assert found["AUC, grade ≥ 2"] == pytest.approx(4.5 / 6)


def test_the_command_writes_a_report_with_its_misses(tmp_path):
    for name in ("1_left.jpg", "<b>2.jpg"):
        (tmp_path / name).write_bytes(saved(retina(700, 700), quality=95))
    (tmp_path / "3.jpg").write_bytes(b"not a picture")
    (tmp_path / "labels.csv").write_text("file,grade\n1_left.jpg,0\n<b>2.jpg,4\n3.jpg,2\n")
    done = retinaq("evaluate", tmp_path, "--out", tmp_path / "report")
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[-1].startswith("Verdict: too few to tell.")
    (found,) = json.loads((tmp_path / "report" / "figures.json").read_text()).values()
    assert found["default"]["Referral sensitivity"]["value"] == 0.5
    page = (tmp_path / "report" / "report.html").read_text()
    assert "&lt;b&gt;2.jpg" in page
    assert page.count("<img") == 2
