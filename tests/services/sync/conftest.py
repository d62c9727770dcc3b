import pytest

from tests.support.laptops import Programme


@pytest.fixture
def programme(new_backend):
    with Programme(new_backend) as running:
        yield running


@pytest.fixture
def centre(programme):
    return programme.centre


@pytest.fixture
def laptop(programme):
    return programme.laptop()
