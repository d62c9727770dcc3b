from types import SimpleNamespace

import pytest

from retinaq.shared.database.access import users
from retinaq.shared.database.clinic import calls
from retinaq.shared.database.register import episodes, patients, sites
from tests.support.jobs import add_row, finish_job, new_batch, new_jobs, rows


@pytest.fixture
def camp(backend, admin_token):
    """Two patients, each with a note, one graded photograph and one that waits."""
    site = add_row(backend, sites, name="Madurai")
    batch, people = new_batch(backend, site), []
    for identifier, name in (("007", "Asha Rao"), ("008", "Babu Nair")):
        patient = add_row(backend, patients, site_id=site, identifier=identifier, name=name)
        episode = add_row(backend, episodes, site_id=site, patient_id=patient)
        job_ids = new_jobs(backend, batch, [f"{identifier} {eye}".encode() for eye in "LR"], episode_id=episode)
        finish_job(backend, job_ids[0], pictures={"thumbnail.jpg": identifier.encode()})
        add_row(backend, calls, episode_id=episode, user_id=rows(backend, users)[0].id, note=f"rang {name}")
        people.append(SimpleNamespace(id=patient, episode=episode, jobs=job_ids))
    return people
