"""A file of the data directory that cannot be reached is not taken for one that was never written."""

import pytest

from retinaq.services.stack.data_dir import DataDir, kept_secret


def put_out_of_reach(path):
    """A link to itself, since permissions do not stop root."""
    path.unlink()
    path.symlink_to(path.name)


def test_a_secret_is_not_replaced(tmp_path):
    kept_secret(tmp_path / "secret")
    put_out_of_reach(tmp_path / "secret")
    with pytest.raises(OSError, match="symbolic links"):
        kept_secret(tmp_path / "secret")


def test_the_shipped_model_does_not_stand_in(tmp_path):
    folder = DataDir(tmp_path)
    folder.remember_model(tmp_path / "our-model")
    [note] = tmp_path.iterdir()
    put_out_of_reach(note)
    with pytest.raises(OSError, match="symbolic links"):
        folder.remembered_model()
