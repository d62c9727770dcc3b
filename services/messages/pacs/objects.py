"""The DICOM objects of a filing. Their patient and study are the original photograph's, as its camera wrote them."""

import io
from collections.abc import Sequence
from enum import IntEnum
from importlib import metadata
from typing import Any

import highdicom
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from sqlalchemy import Row

from retinaq.shared.photographs import dicom

_FIRST_SERIES_NUMBER = 900  # after any camera's
_UTF_8 = "ISO_IR 192"


class _Part(IntEnum):
    """The last component of each UID of a filing."""

    SERIES = 1
    DOCUMENT = 2
    NOTE_SERIES = 3
    NOTE = 4


def read_original(data: bytes) -> Dataset:
    original = dicom.read(io.BytesIO(data), pixels=False)
    original.decode()  # from its own character set, since ours is another
    original.SOPClassUID = (
        uid.OphthalmicPhotography8BitImageStorage
    )  # highdicom copies by class, and knows no private one
    original.setdefault("SOPInstanceUID", "")
    return original


def document(original: Dataset, filing: Row[Any], replaced: Sequence[Row[Any]], title: str, pdf: bytes) -> Dataset:
    """An Encapsulated PDF, in a series of its own so that a list of the study's series shows its title."""
    made = highdicom.SOPClass(
        study_instance_uid=filing.study_uid,
        series_instance_uid=_uid(filing, _Part.SERIES),
        series_number=_FIRST_SERIES_NUMBER + filing.version,
        sop_instance_uid=_uid(filing, _Part.DOCUMENT),
        sop_class_uid=uid.EncapsulatedPDFStorage,
        instance_number=filing.version,
        modality="DOC",
        manufacturer="retinaq",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        series_description=title,
        software_versions=metadata.version("retinaq"),
        specific_character_set=_UTF_8,
    )
    made.copy_patient_and_study_information(original)
    made.ConversionType, made.BurnedInAnnotation, made.AcquisitionDateTime = "WSD", "YES", ""
    made.DocumentTitle, made.ConceptNameCodeSequence = title, []
    made.VerificationFlag = "VERIFIED" if filing.digest else "UNVERIFIED"
    made.MIMETypeOfEncapsulatedDocument, made.EncapsulatedDocumentLength = "application/pdf", len(pdf)
    made.EncapsulatedDocument = pdf + b"\0" * (len(pdf) % 2)
    if replaced:
        made.PredecessorDocumentsSequence = [_predecessor(earlier) for earlier in replaced]
    return made


def rejection_note(made: Dataset, filing: Row[Any], replaced: Sequence[Row[Any]]) -> Dataset:
    """What makes a PACS that follows IHE's Imaging Object Change Management hide the documents that `made` replaces."""
    stale = []
    for earlier in replaced:
        one = Dataset()
        one.update(made)
        del one.SeriesInstanceUID, one.SOPInstanceUID  # or setting them would change those of `made`
        one.SeriesInstanceUID, one.SOPInstanceUID = _uid(earlier, _Part.SERIES), _uid(earlier, _Part.DOCUMENT)
        # highdicom parses these, and copies them as they are afterwards. A camera's may not be valid.
        for keyword in ("PatientBirthDate", "PatientSex", "StudyDate", "StudyTime"):
            delattr(one, keyword)
            setattr(one, keyword, None)
        stale.append(one)
    note = highdicom.ko.KeyObjectSelectionDocument(
        evidence=stale,
        content=highdicom.ko.KeyObjectSelection(codes.DCM.RejectedForPatientSafetyReasons, stale),
        series_instance_uid=_uid(filing, _Part.NOTE_SERIES),
        series_number=_FIRST_SERIES_NUMBER + filing.version,
        sop_instance_uid=_uid(filing, _Part.NOTE),
        instance_number=1,
        manufacturer="retinaq",
        series_description="Rejects earlier eye screening reports",
    )
    note.copy_patient_and_study_information(made)
    return note


def _predecessor(earlier: Row[Any]) -> Dataset:
    study, series, instance = Dataset(), Dataset(), Dataset()
    instance.ReferencedSOPClassUID = uid.EncapsulatedPDFStorage
    instance.ReferencedSOPInstanceUID = _uid(earlier, _Part.DOCUMENT)
    instance.PurposeOfReferenceCodeSequence = [highdicom.sr.CodedConcept.from_code(codes.DCM.ReplacedReport)]
    series.SeriesInstanceUID, series.ReferencedSOPSequence = _uid(earlier, _Part.SERIES), [instance]
    study.StudyInstanceUID, study.ReferencedSeriesSequence = earlier.study_uid, [series]
    return study


def _uid(filing: Row[Any], part: _Part) -> str:
    return f"{filing.uid_root}.{part:d}"
