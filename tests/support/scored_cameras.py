"""A camera whose photographs get the scores that a test chooses."""

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.calibrations import Cause
from retinaq.shared.thresholds.changes import activate, record, unfitted
from retinaq.shared.thresholds.in_force import Setting
from tests.support.clinics import FRAME, graded, review
from tests.support.jobs import finish_job, job, rows
from tests.support.simulated_programme import MODEL


def scored(p_referable, p_severe=0.001, **changes):
    """As the model itself would decide."""
    flagged = p_severe >= MODEL.flagged
    fields = {
        "model": "first",
        "p_referable": p_referable,
        "p_severe": p_severe,
        "severity": p_referable + p_severe,
        "flagged": flagged,
        "referable": flagged or p_referable >= MODEL.referable or "dme" in changes,
        "model_thresholds": MODEL,
    }
    return graded(2 if p_referable >= 0.5 else 0, **fields | changes)


class ScoredCamera:
    """Cameras of other `widths` are other cameras."""

    def __init__(self, clinic, site="North", width=FRAME.width):
        self.clinic, self.site, self.width = clinic, site, width
        self.reader = clinic.user(f"reader{site.lower()}{width}")
        self.screened = 0
        self.id = None

    def screen(self, score, read_as=None, pictures=None, **changes):
        """A patient whose right eye has this score, and is `read_as` this grade. Returns the case."""
        self.screened += 1
        patient = f"{self.site}{self.width}x{self.screened}"
        left, right = self.clinic.camp(self.site).send(f"{patient}_left.jpg", f"{patient}_right.jpg")
        frame = FRAME.model_copy(update={"width": self.width, "side": self.width})
        for one, p_referable in ((left, score / 2), (right, score)):
            finish_job(self.clinic.backend, one, scored(p_referable, frame=frame, **changes), pictures)
        finished = job(self.clinic.backend, right)
        self.id = finished.camera_id
        if read_as is not None:
            review(self.reader, finished.episode_id, right=read_as).raise_for_status()
        return finished.episode_id

    def run_high(self):
        """Its well patients score about 0.2, and so are referred."""
        for number in range(15):
            self.screen(0.999 - number / 1000, read_as=2)
            self.screen(0.13 + number / 100, read_as=0)
        return self

    def run_low(self):
        """Half of its sick patients score under the model's threshold."""
        for number in range(6):
            self.screen(0.3 + number / 10, read_as=2)
            self.screen(0.05 + number / 100, read_as=2)
            self.screen(0.0002, read_as=0)
        return self

    def give(self, referable):
        """As if a check had proposed this threshold, and been activated."""
        own = Setting(camera=MODEL.model_copy(update={"referable": referable}), model=MODEL)
        proposal = unfitted(Setting(camera=MODEL, model=MODEL), own, "For a test.")
        with self.clinic.backend.database.write() as connection:
            activate(connection, record(connection, self.id, "first", Cause.CHECK, proposal))
        return own.camera.model_dump()

    def regrade(self, case, score, **changes):
        right = rows(self.clinic.backend, jobs, jobs.c.episode_id == case)[-1]
        finish_job(self.clinic.backend, right.id, scored(score, **changes))

    def check(self):
        answer = self.clinic.admin.post(f"/cameras/{self.id}/calibrations")
        assert answer.status_code == 201
        return answer.json()

    def press(self, button, calibration, client=None):
        return (client or self.clinic.admin).post(f"/cameras/{self.id}/calibrations/{calibration['id']}/{button}")

    def get(self, part):
        return self.clinic.admin.get(f"/cameras/{self.id}/{part}").raise_for_status().json()

    def tier(self, case):
        return self.clinic.case(case)["tier"]
