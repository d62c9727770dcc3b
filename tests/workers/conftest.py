import pytest

from retinaq.services.client.demo import write_demo


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    write_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder
