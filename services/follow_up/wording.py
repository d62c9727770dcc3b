"""Every word on a slip, a letter or a message to a patient, which a programme can change and translate."""

from string import Template
from typing import Annotated

from pydantic import AfterValidator
from sqlalchemy import Connection, delete, select

from retinaq.services.follow_up.languages import is_right_to_left
from retinaq.services.http.fields import Body, Note
from retinaq.services.http.stale import Change
from retinaq.services.worklist.reports import AUTOMATED
from retinaq.shared.database.clinic import wordings
from retinaq.shared.database.engine import upsert
from retinaq.shared.refusal import NotFound

DEFAULT_LANGUAGE = "en"
PLACEHOLDERS = ("name", "patient", "site", "date", "due", "reader", "programme", "contact")


def _check_placeholders(text: str) -> str:
    template = Template(text)
    if not template.is_valid():
        raise ValueError("write $$ for a dollar sign")
    for name in set(template.get_identifiers()) - set(PLACEHOLDERS):
        raise ValueError(f"${name} is not one of {', '.join(f'${known}' for known in PLACEHOLDERS)}")
    return text


def _check_names_reader(text: str) -> str:
    if "reader" not in Template(text).get_identifiers():
        raise ValueError("it must name the $reader")
    return text


def _check_visible(text: str) -> str:
    if not any(character.isalnum() for character in text):
        raise ValueError("it cannot be left empty")
    return text


Phrase = Annotated[Note, AfterValidator(_check_visible), AfterValidator(_check_placeholders)]


class Wording(Body):
    """Plain text with $placeholders. The layout is fixed, so no edit can drop the reader or the caveat."""

    right_to_left: bool = False
    programme_name: Phrase = "$programme"
    contact_line: Phrase = "$contact"
    slip_title: Phrase = "Provisional eye screening result"
    slip_text: Phrase = "Please keep this slip, and bring it to your next eye appointment."
    letter_title: Phrase = "Diabetic eye screening report"
    letter_text: Phrase = (
        "Dear colleague,\n\nThis patient had retinal photographs taken at $site on $date, to screen for diabetic "
        "retinopathy. The findings and the photographs are below."
    )
    advice_immediate: Phrase = "See an eye doctor at once. Sight may be at risk, and early treatment can save it."
    advice_routine: Phrase = "See an eye doctor by $due."
    advice_dilated_exam: Phrase = "The photographs do not show enough. Have a dilated eye examination by $due."
    advice_recall: Phrase = "No referral is needed now. Be screened again by $due, or at once if sight changes."
    advice_incomplete: Phrase = (
        "This screening is not complete, and disease is not ruled out. New photographs or an examination are needed."
    )
    advice_awaiting_reader: Phrase = "A clinician will check these photographs. Ask for the result if you hear nothing."
    step_retake_right: Phrase = "Retake the right eye."
    step_retake_left: Phrase = "Retake the left eye."
    read_by: Annotated[Phrase, AfterValidator(_check_names_reader)] = "Read by $reader."
    automated: Phrase = f"This result is {AUTOMATED}."
    caveat: Phrase = "This screening looks for diabetic retinopathy only. Other eye diseases are not ruled out."
    label_patient: Phrase = "Patient"
    label_born: Phrase = "Born"
    label_screened: Phrase = "Screened"
    label_read: Phrase = "Date of reading"
    label_history: Phrase = "History"
    label_other_findings: Phrase = "Other findings"
    label_acuity: Phrase = "Acuity"
    right_eye: Phrase = "Right eye"
    left_eye: Phrase = "Left eye"
    grade_0: Phrase = "No diabetic retinopathy seen"
    grade_1: Phrase = "Mild non-proliferative retinopathy"
    grade_2: Phrase = "Moderate non-proliferative retinopathy"
    grade_3: Phrase = "Severe non-proliferative retinopathy"
    grade_4: Phrase = "Proliferative retinopathy"
    dme_1: Phrase = "Hard exudates away from the fovea"
    dme_2: Phrase = "Hard exudates near the fovea: risk of macular oedema"
    suspected_severe: Phrase = "Severe disease is suspected"
    suspected_referable: Phrase = "Disease that needs an eye doctor is suspected"
    ungradable: Phrase = "Could not be graded"
    missing: Phrase = "Not photographed"
    absent: Phrase = "Absent"
    treated_stable: Phrase = "Treated, and stable"
    treated_active: Phrase = "Treated, and still active"
    # The letter's history and other findings, which are listed with semicolons.
    history_sudden_loss: Phrase = "sudden loss of vision"
    history_poor_left_acuity: Phrase = "left acuity worse than 6/12"
    history_poor_right_acuity: Phrase = "right acuity worse than 6/12"
    history_pregnant: Phrase = "pregnant"
    history_treated_before: Phrase = "earlier laser or injections"
    finding_cataract: Phrase = "cataract"
    finding_glaucoma: Phrase = "suspected glaucoma"
    finding_macular_degeneration: Phrase = "macular degeneration"
    finding_vein_occlusion: Phrase = "vein occlusion"
    finding_hypertensive_retinopathy: Phrase = "hypertensive retinopathy"
    suspected_vein_occlusion: Phrase = "suspected vein occlusion"
    suspected_macular_degeneration: Phrase = "suspected macular degeneration"
    suspected_glaucoma: Phrase = "suspected glaucoma"
    suspected_laser_scars: Phrase = "suspected laser scars"
    # A message is its opening, its next step and the contact line. Others may read it, so it names no disease, and
    # does not use $programme, which often does. A family may share one telephone, so it says whom it is for.
    message_opening: Phrase = "Eye screening of $date, for $name ($patient):"
    message_changed: Phrase = "Your result has changed."
    message_immediate: Phrase = "Please see an eye doctor at once."
    message_routine: Phrase = "Please see an eye doctor by $due."
    message_dilated_exam: Phrase = "Please have an eye examination by $due."
    message_recall: Phrase = "Please be screened again by $due, or at once if your sight changes."
    message_due_for_screening: Phrase = "It is time for your next eye screening."


class WordingChange(Wording, Change):
    """The phrases to change."""


def languages(connection: Connection) -> list[str]:
    return sorted({DEFAULT_LANGUAGE, *connection.scalars(select(wordings.c.language))})


def load_wording(connection: Connection, language: str) -> Wording:
    stored = connection.scalar(select(wordings.c.wording).where(wordings.c.language == language))
    if stored is None and language != DEFAULT_LANGUAGE:
        raise NotFound(f"There is no wording in the language {language}.")
    return Wording.model_validate(stored or {})


def wording_to_edit(connection: Connection, language: str) -> Wording:
    """A language that is new starts from the programme's English."""
    if language in languages(connection):
        return load_wording(connection, language)
    return load_wording(connection, DEFAULT_LANGUAGE).model_copy(update={"right_to_left": is_right_to_left(language)})


def save_wording(connection: Connection, language: str, wording: Wording) -> None:
    changed = {"wording": wording.model_dump(exclude_defaults=True)}
    saving = upsert(connection, wordings).values(language=language, **changed)
    connection.execute(saving.on_conflict_do_update(index_elements=[wordings.c.language], set_=changed))


def delete_wording(connection: Connection, language: str) -> None:
    connection.execute(delete(wordings).where(wordings.c.language == language))
