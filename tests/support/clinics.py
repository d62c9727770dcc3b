"""A programme's staff and their patients, on an application with no workers."""

import io
from functools import cache

import pytest
from PIL import Image, ImageDraw

from retinaq.shared.assessment import Assessment, Features, Frame, LesionLoad, Quadrants
from retinaq.shared.domain import Layer, Picture, Status
from tests.support.camps import Camp, api_client
from tests.support.jobs import finish_job
from tests.support.photograph_files import retina, saved

PASSWORD = "a long enough password"
SIDE = 512
BLEED = (300, 180, 330, 210)  # where the overlay marks a haemorrhage
FRAME = Frame(width=SIDE, height=SIDE, left=0, top=0, side=SIDE)


def _load(*by_quadrant):
    counts = Quadrants(**dict(zip(Quadrants.model_fields, by_quadrant, strict=False)))
    return LesionLoad(count=sum(by_quadrant), area=0.1, count_by_quadrant=counts, area_by_quadrant=Quadrants())


def graded(grade, dme=0, **changes):
    features = Features(
        microaneurysms=_load(grade),
        haemorrhages=_load(*[5] * 4 * (grade >= 3)),
        hard_exudates=_load(dme or 0),
        soft_exudates=_load(),
        fovea_to_exudate=0.4 if dme else None,
        vessel_calibre_mean=None,
        vessel_calibre_widest=None,
        cup_to_disc=0.3,
        disc_diameter_px=70,
    )
    fields = {
        "status": Status.GRADED,
        "grade": grade,
        "dme": dme,
        "probabilities": [0.8 if other == grade else 0.05 for other in range(5)],
        "severity": grade,
        "flagged": grade >= 3,
        "referable": grade >= 2 or bool(dme),
        "macula_visible": True,
        "frame": FRAME,
        "features": features,
    }
    return Assessment(**fields | changes)


def ungradable(**changes):
    return Assessment(status=Status.UNGRADABLE, reason="too dark", frame=FRAME, **changes)


@cache
def pictures():
    overlay, png = Image.new("L", (SIDE, SIDE)), io.BytesIO()
    ImageDraw.Draw(overlay).ellipse(BLEED, fill=1 << list(Layer).index(Layer.HAEMORRHAGES))
    overlay.save(png, "PNG")
    return {
        Picture.PREVIEW: saved(retina()),
        Picture.THUMBNAIL: saved(retina()[::8, ::8]),
        Picture.OVERLAY: png.getvalue(),
    }


def eye(finding):
    """A grade, or the reading of an eye as the API takes it."""
    return {"grade": finding, "dme": 0} if isinstance(finding, int) else finding


def review(api, case, left=0, right=0, **fields):
    version = api.get(f"/cases/{case}").json()["version"]
    return api.post(
        f"/cases/{case}/reviews", json={"left": eye(left), "right": eye(right), "version": version, **fields}
    )


class Clinic:
    """Nobody is drawn for audit, and no answer is hidden, unless a test asks for it."""

    def __init__(self, app, backend, admin_token):
        self.app, self.backend = app, backend
        self.admin = api_client(app, admin_token)
        self.camps = {}
        self.rules(audit_percent=0, hidden_answer_percent=0)

    def rules(self, **changes):
        self.admin.patch("/programme", json=changes).raise_for_status()

    def camp(self, site="North"):
        if site not in self.camps:
            self.camps[site] = Camp(self.admin, site=site)
        return self.camps[site]

    def site_id(self, site):
        self.camp(site)
        return next(found["id"] for found in self.admin.get("/sites").json()["items"] if found["name"] == site)

    def user(self, username, role="clinician", site=None):
        """A new user's client of the API. They see every site, or just the one given."""
        sites = {"site_ids": [self.site_id(site)]} if site else {"all_sites": True}
        new = {"username": username, "name": f"Dr {username.title()}", "password": PASSWORD, "roles": [role], **sites}
        user = self.admin.post("/users", json=new).raise_for_status().json()
        token = self.admin.post("/tokens", json={"label": "test", "user_id": user["id"]}).json()["token"]
        return api_client(self.app, token)

    def photograph(self, file, finding, site="North", **details):
        """Send one photograph and, given a grade or an assessment, finish it. Returns its job."""
        [job] = self.camp(site).send(file, **details)
        if finding is not None:
            finish_job(self.backend, job, graded(finding) if isinstance(finding, int) else finding, pictures())
        return self.admin.get(f"/jobs/{job}").json()

    def screen(self, patient, left=0, right=0, site="North", **details):
        """Photograph both eyes, and return the case's id."""
        for side, finding in (("left", left), ("right", right)):
            name = f"{details.get('captured_on', 'today')}/{patient.encode().hex()}_{side}.jpg"
            job = self.photograph(name, finding, site, patient=patient, eye=side, **details)
        return job["episode"]

    def case(self, case):
        return self.admin.get(f"/cases/{case}").raise_for_status().json()

    def listed(self, path="/worklist", **query):
        return [item["patient"] for item in self.admin.get(path, params=query).raise_for_status().json()["items"]]


@pytest.fixture
def clinic(app, backend, admin_token):
    return Clinic(app, backend, admin_token)
