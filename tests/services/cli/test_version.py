import tomllib
from pathlib import Path

from tests.support.stack import retinaq


def test_the_version_is_the_projects():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert retinaq("--version").stdout == f"retinaq {project['version']}\n"
