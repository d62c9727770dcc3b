import pytest

from tests.support.camps import Camp, api_client
from tests.support.clinics import clinic

__all__ = ["clinic"]


@pytest.fixture
def api(app, admin_token):
    with api_client(app, admin_token) as client:
        yield client


@pytest.fixture
def camp(api):
    return Camp(api, site="Madurai")
