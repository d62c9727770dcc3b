import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import DmeRisk, Grade, Status
from retinaq.workers.grading.calibration import Cuts, exceedance
from retinaq.workers.grading.decision import Evidence, decide
from retinaq.workers.grading.outputs import OTHER, OUTPUTS
from retinaq.workers.model.folder import ModelFolder

logits = st.lists(st.floats(-40, 40), min_size=4, max_size=4).map(np.array)
chance = st.floats(0.01, 0.99)
cuts = st.builds(Cuts, grades=st.tuples(*[chance] * 4), referable=chance, flagged=chance)
quickly = settings(max_examples=200, derandomize=True, deadline=None)


@quickly
@given(logits, cuts, st.none() | st.sampled_from(DmeRisk))
def test_every_decision_keeps_the_safety_rules(logits, cuts, dme):
    graded = Assessment(status=Status.GRADED, **decide(exceedance(logits), cuts, dme, gradable=True))
    assert min(graded.probabilities) >= 0
    assert sum(graded.probabilities) == pytest.approx(1, abs=1e-5)
    poor = Assessment(status=Status.UNGRADABLE, reason="hazy", **decide(exceedance(logits), cuts, dme, gradable=False))
    assert (poor.grade, poor.p_referable, poor.flagged, poor.referable) == (
        None,
        None,
        graded.flagged,
        graded.referable,
    )


@quickly
@given(logits, logits, cuts)
def test_more_evidence_never_lowers_a_finding(logits, more, cuts):
    before, after = (decide(exceedance(each), cuts, None, gradable=True) for each in (logits, logits + np.abs(more)))
    assert all(after[name] >= before[name] for name in ("grade", "severity", "flagged", "referable"))


def test_each_other_disease_over_its_threshold_is_named():
    calibration, outputs = ModelFolder().calibration, np.zeros(OUTPUTS)
    outputs[OTHER] = np.add(calibration.other_disease, (0.1, -0.1, 0.1, -0.1))
    found = Evidence(outputs, np.zeros(4), np.zeros(3), np.zeros(0)).other_disease(calibration)
    assert found == "suspected vein occlusion and glaucoma"


def test_an_eye_is_flagged_by_the_threshold_and_not_by_its_likeliest_grade():
    found = decide(np.array([0.9, 0.4, 0.2, 0.01]), Cuts(referable=0.5, flagged=0.15), None, gradable=True)
    assert (found["grade"], found["flagged"], found["referable"]) == (Grade.MILD_NPDR, True, True)
