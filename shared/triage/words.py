"""A decision's codes in English, for staff. Slips and letters have their own words, which a programme can translate."""

from retinaq.shared.domain import Grade, Tier
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.evidence import GRADE_NAMES
from retinaq.shared.triage.reading import Action, EyeReading
from retinaq.shared.triage.reasons import Code, Reason
from retinaq.shared.triage.steps import Step

ACTION_NAMES = {
    Action.IMMEDIATE: "refer at once",
    Action.ROUTINE: "routine referral",
    Action.DILATED_EXAM: "dilated examination",
    Action.RECALL: "recall",
}
STEP_NAMES = {
    Step.REFER_NOW: "Refer now",
    Step.REFER: "Refer",
    Step.DILATED_EXAM: "Send for a dilated examination",
    Step.WAIT: "Wait for the result",
    Step.RETAKE_RIGHT: "Retake the right eye",
    Step.RETAKE_LEFT: "Retake the left eye",
    Step.CHECK_SIDE: "Check which eye it is",
    Step.RETRY: "Retry the failed file",
    Step.AWAIT_READER: "A clinician will read it",
    Step.RECALL: "Recall",
}

_REOPENED = {
    Code.REASSIGNED: "reopened, a photograph was reassigned",
    Code.NEW_PHOTOGRAPH: "reopened, new photograph",
    Code.NEW_HISTORY: "reopened, new history",
    Code.DISPUTED: "a laptop's reading waits for the centre's clinician",
}
_ALWAYS_SAID = (Code.NOT_PHOTOGRAPHED, Code.SOMEONE_ELSES, Code.RESTATED)
_PHRASES = {
    Code.MODEL_FINDING: "{eye}: {found}",
    Code.FLAGGED_BEFORE_PROFILE: "{eye}: flagged before the camera's dust was removed",
    Code.FLAGGED_ON_A_LAPTOP: "{eye}: flagged on the laptop that sent it",
    Code.HISTORY: "{concern}",
    Code.READING: "{eye}: {found}",
    Code.CARRIED_FINDING: "{eye}: {found}, as a clinician read it",
    Code.CARRIED_REFERRAL: "a clinician referred on this photograph",
    Code.OTHER_FINDING: "{other_finding}",
    Code.READ_BEFORE: "as read before",
    Code.UNMET_REFERRAL: "referred, and not yet seen",
    Code.ANOTHER_READER: "awaits another reader",
    Code.LAPTOP_CORRECTION: "a laptop's correction would lower it, and waits for a clinician",
    Code.PENDING: "pending",
    Code.FILE_FAILED: "file failed",
    Code.NOT_PHOTOGRAPHED: "not photographed",
    Code.EYE_MISSING: "{eye} missing",
    Code.FILE_REJECTED: "{eye} missing (file rejected)",
    Code.POOR_PHOTOGRAPH: "{eye}: poor photograph ({detail})",
    Code.NO_MACULA: "{eye}: poor photograph (macula not in view)",
    Code.SOMEONE_ELSES: "{eye}: this photograph is someone else's",
    Code.SIDE_UNKNOWN: "side unknown",
    Code.SIDE_IN_CONFLICT: "side in conflict",
    Code.ABSENT_BUT_PHOTOGRAPHED: "side in conflict: the {eye} is recorded as absent but was photographed",
    Code.BOTH_ABSENT: "both eyes recorded as absent",
    Code.OTHER_DISEASE: "{detail}",
    Code.RESEARCH_METHOD: "research method {detail}",
    Code.REFERABLE_BEFORE: "a clinician found this patient referable before",
    Code.CLEARED_AFTER_SLIP: "cleared once the camera's dust was removed, after a slip said otherwise",
    Code.SLIP_ON_A_LAPTOP: "cleared here, after a laptop's slip said otherwise",
    Code.RESTATED: "the camera has sent one of these photographs again, as another patient's or eye's",
    Code.RANDOM_AUDIT: "random audit",
    Code.NOTHING_FOUND: "no referable retinopathy",
}


def reason_in_words(decision: Decision) -> str:
    """The reasons that set the tier. An urgent case lists its lesser findings too, after the worst."""
    words = [_REOPENED[reason.code] for reason in decision.reasons if reason.code in _REOPENED]
    for tier in (Tier.URGENT, Tier.REFER) if decision.tier is Tier.URGENT else (decision.tier,):
        own = [reason for reason in decision.reasons if reason.tier is tier and reason.code not in _REOPENED]
        is_reading = any(reason.code is Code.READING for reason in own)
        words += map(_phrase, own) if is_reading else sorted(map(_phrase, own))
    words += [_phrase(reason) for reason in decision.reasons if reason.code in _ALWAYS_SAID]
    return "; ".join(dict.fromkeys(words))


def _phrase(reason: Reason) -> str:
    eye = f"{reason.eye} eye" if reason.eye else "side unknown"
    found = _read_eye(reason.read) if reason.read else _model_finding(reason)
    return _PHRASES[reason.code].format_map(vars(reason) | {"eye": eye, "found": found})


def _model_finding(reason: Reason) -> str:
    words = []
    if reason.tier is Tier.URGENT and (reason.grade or 0) < Grade.SEVERE_NPDR:
        words.append("suspected severe NPDR or PDR")
    elif reason.grade is not None and reason.grade >= Grade.MODERATE_NPDR:
        words.append(GRADE_NAMES[reason.grade])
    if reason.dme:
        words.append(f"DME risk {reason.dme:d}")
    return ", ".join(words) or "suspected referable DR"


def _read_eye(eye: EyeReading) -> str:
    words = [str(eye.gradability) if eye.grade is None else GRADE_NAMES[eye.grade]]
    if eye.dme:
        words.append(f"DME risk {eye.dme:d}")
    if eye.treatment:
        words.append(f"treated and {eye.treatment}")
    return ", ".join(words)
