"""A camera's DICOM objects, DCMTK's programs to send them, and a small PACS."""

import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

from pydicom import uid
from pynetdicom import AE, evt

from tests.support.photograph_files import dicom, retina


def dcmtk(program):
    """Debian's, and not the script of the same name that pynetdicom installs."""
    found = shutil.which(program, path="/usr/bin:/usr/local/bin:/opt/homebrew/bin")
    assert found, "install dcmtk"
    return found


def study_of(patient):
    return uid.generate_uid(entropy_srcs=["study", patient])


def instance(patient="H1", eye="L", shot=0, side=64, **attributes):
    """The file of one photograph. Each patient, eye and shot has pixels of its own."""
    pixels = retina(side, side).copy()
    mark = f"{patient} {eye} {shot}".encode()
    pixels[0, : len(mark), 0] = list(mark)
    said = {
        "PatientID": patient,
        "PatientName": "Rao^Asha",
        "ImageLaterality": eye,
        "StudyDate": f"{date.today():%Y%m%d}",
        "StudyInstanceUID": study_of(patient),
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=["series", patient]),
        "SOPInstanceUID": uid.generate_uid(entropy_srcs=[mark.decode()]),
        "AccessionNumber": f"A-{patient}",
    }
    return dicom(pixels if eye != "R" else pixels[:, ::-1].copy(), **said | attributes)


def storescu(port, files, *options, title="CAMERA", called="RETINAQ"):
    """Started, in one association. `answers` reads its output."""
    command = [dcmtk("storescu"), "-v", "--no-halt", "-R", "-aet", title, "-aec", called, *options]
    command += ["127.0.0.1", str(port), *files]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")


def answers(sender):
    """Each file for which storescu got an answer, with that answer in its words, as they come."""
    with sender:
        for line in sender.stdout:
            if sending := re.search(r"Sending file: (.*)", line):
                file = Path(sending[1])
            elif answer := re.search(r"Received Store Response \((.*)\)", line):
                yield file, answer[1]


class Archive:
    """A PACS. It keeps whatever it is sent, and answers with `status`."""

    def __init__(self):
        self.received, self.status, self.meanwhile = [], 0, lambda: None
        entity = AE("PACS")
        entity.require_called_aet = True
        entity.add_supported_context(uid.EncapsulatedPDFStorage)
        self.server = entity.start_server(("127.0.0.1", 0), block=False, evt_handlers=[(evt.EVT_C_STORE, self._store)])
        self.url = f"dicom://PACS@127.0.0.1:{self.server.server_address[1]}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()

    def _store(self, event):
        self.received.append(event.dataset)
        meanwhile, self.meanwhile = self.meanwhile, lambda: None
        meanwhile()
        return self.status

    def titles(self):
        return [(one.PatientID, one.SeriesDescription.removeprefix("Eye screening report ")) for one in self.received]
