import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.assessment import Assessment, Thresholds
from retinaq.shared.domain import DmeRisk, Status
from retinaq.shared.thresholds.applying import under
from retinaq.workers.grading.calibration import Cuts, exceedance
from retinaq.workers.grading.decision import decide

chance = st.integers(1, 98).map(lambda percent: percent / 100 + 0.00123456)  # no rounded score can equal one
cuts = st.builds(Cuts, grades=st.tuples(*[chance] * 4), referable=chance, flagged=chance)
scores = st.lists(st.integers(-40, 40), min_size=4, max_size=4).map(lambda logits: exceedance(np.array(logits) / 5))
graded = st.builds(
    lambda *inputs: Assessment(status=Status.GRADED, **decide(*inputs, gradable=True)),
    scores,
    cuts,
    st.none() | st.sampled_from(DmeRisk),
)
thresholds = st.builds(Thresholds, referable=chance, flagged=chance)
quickly = settings(max_examples=150, derandomize=True, deadline=None)


@quickly
@given(graded)
def test_the_stored_scores_and_thresholds_give_the_models_own_answer(assessment):
    assert under(assessment.model_thresholds, assessment).model_copy(update={"camera_thresholds": None}) == assessment


@quickly
@given(graded, thresholds, thresholds)
def test_no_threshold_clears_severe_disease_or_oedema_and_a_lower_one_clears_nobody(assessment, one, other):
    high, low = under(one, assessment), under(one.lowest_with(other), assessment)
    assert low.flagged >= high.flagged >= (assessment.grade >= 3)
    assert low.referable >= high.referable >= bool(assessment.dme)
    assert high.grade == assessment.grade or (assessment.grade, high.grade, high.referable) == (2, 1, False)
