import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="needs the train extra")

from retinaq.workers.model.folder import SHIPPED, ModelFolder  # noqa: E402
from retinaq.workers.pipeline import Pipeline  # noqa: E402
from retinaq.workers.training import quantisation  # noqa: E402
from retinaq.workers.training.detail import Detail  # noqa: E402
from retinaq.workers.training.export import export_detail, restore_detail  # noqa: E402


def test_a_rearranged_network_finds_the_same_and_skips_blank_bands(demo, tmp_path, monkeypatch):
    whole = Pipeline().enhance((demo / "synthetic-4_left.jpg").read_bytes())[0].for_detail
    restore_detail(network := Detail(), SHIPPED)
    with monkeypatch.context() as patch:  # as model folders of format 1 have it
        patch.setattr(quantisation, "rearrange", lambda model: None)
        export_detail(network, tmp_path, [whole])
    plain, quick = ModelFolder(tmp_path), ModelFolder(tmp_path / "quick")
    quick.path.mkdir()
    quantisation.rearrange(model := quantisation.onnx.load(tmp_path / "detail.onnx"))
    quantisation.onnx.save(model, quick.path / "detail.onnx")

    whole[0, 0] = whole[-1, 0] = 0
    assert np.array_equal(quick.find_layers(whole), plain.find_layers(whole))

    clipped = whole.copy()
    clipped[:130] = clipped[900:] = 128
    found, expected = (folder.find_layers(clipped) for folder in (quick, plain))
    assert found.shape == expected.shape and not found[:, :128].any() and not found[:, 928:].any()
    found, expected = found[:, 130:900] >= 128, expected[:, 130:900] >= 128
    assert (found & expected).sum() / (found | expected).sum() > 0.98
    assert quick.find_layers(np.full_like(whole, 128)).max() < 128
