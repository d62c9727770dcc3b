import shutil

import pytest

from retinaq.services.stack.data_dir import DataDir
from retinaq.shared.errors import OperatorError
from retinaq.workers.model.folder import CALIBRATION, SHIPPED, ModelFolder
from tests.support.photograph_files import retina, saved
from tests.support.stack import retinaq, up


def test_a_data_directory_serves_its_model_until_it_is_told_otherwise(tmp_path):
    model, data, photograph, out = (tmp_path / name for name in ("model", "data", "1_left.jpg", "results.csv"))
    model.mkdir()
    for name in ModelFolder().files:
        shutil.copyfile(SHIPPED / name, model / name)
    (model / CALIBRATION).write_text(ModelFolder().calibration.model_dump_json())
    photograph.write_bytes(saved(retina()))
    DataDir(data).create()
    DataDir(data).remember_model(model)

    assert retinaq("screen", photograph, "--data-dir", data, "--out", out, workers=1).returncode == 0
    assert ModelFolder(model).version in out.read_text()

    moved = model.rename(tmp_path / "moved")
    refused = retinaq("screen", photograph, "--data-dir", data, "--out", out)
    assert (refused.returncode, "--shipped-model" in refused.stderr) == (1, True)
    with up(data, "--model-dir", moved, workers=1):
        assert DataDir(data).remembered_model() == moved
    with up(data, "--shipped-model", workers=1):
        assert DataDir(data).remembered_model() is None


def test_a_model_inside_the_directory_moves_with_it(tmp_path):
    (tmp_path / "old" / "model").mkdir(parents=True)
    DataDir(tmp_path / "old").remember_model(tmp_path / "old" / "model")
    new = (tmp_path / "old").rename(tmp_path / "new")
    assert DataDir(new).remembered_model() == new / "model"
    (new / "model").rmdir()
    with pytest.raises(OperatorError, match="is not there"):
        DataDir(new).remembered_model()
