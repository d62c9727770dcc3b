import os
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.services.intake import sources
from retinaq.services.intake.sources import Finder, clean_path
from retinaq.shared.photographs import UnreadablePhotograph
from retinaq.shared.refusal import Refusal
from tests.support.camps import write_files, zipped


def found(*paths, ignore=()):
    """Each file's bytes, or why it is refused, and the count of litter."""

    def content(source):
        try:
            return source.read()
        except UnreadablePhotograph as error:
            return str(error)

    with Finder(ignore) as finder:
        return {source.path: content(source) for source in finder.find(paths)}, finder.skipped


CAMP = {"Day 1/आँख.JPG": b"1", "Day 2/आँख.JPG": b"2", "no extension": b"3"}
LITTER = {"__MACOSX/x/y.jpg": b"-", "Day 1/._a.jpg": b"-", "THUMBS.DB": b"-", "DICOMDIR": b"-", ".DS_Store": b"-"}


def test_a_folder_and_its_archive_give_the_same_files(tmp_path):
    folder = write_files(tmp_path / "camp", CAMP | LITTER)
    (tmp_path / "export").write_bytes(zipped(CAMP | LITTER | {"Day 3/": b""}))
    assert found(folder) == found(tmp_path / "export") == (CAMP, len(LITTER))


def test_archives_inside_folders_and_archives_are_opened(tmp_path):
    inner = zipped({"a.jpg": b"a", "deeper.zip": zipped({"b.jpg": b"b"})})
    write_files(tmp_path, {"all.ZIP": zipped({"1.zip": inner, "2.zip": zipped({"a.jpg": b"c"})})})
    files, _ = found(tmp_path)
    assert (files["all.ZIP/1.zip/a.jpg"], files["all.ZIP/2.zip/a.jpg"]) == (b"a", b"c")
    assert "too deep" in files["all.ZIP/1.zip/deeper.zip"]


def test_equal_names_from_two_folders_are_told_apart(tmp_path):
    write_files(tmp_path, {"a/1.jpg": b"a", "a/2.jpg": b"2", "b/1.jpg": b"b"})
    assert found(tmp_path / "a", tmp_path / "b")[0] == {"a/1.jpg": b"a", "2.jpg": b"2", "b/1.jpg": b"b"}
    assert set(found(tmp_path / "a/1.jpg", tmp_path / "b/1.jpg")[0]) == {"a/1.jpg", "b/1.jpg"}
    assert set(found(tmp_path, tmp_path / "a", tmp_path / "b/1.jpg")[0]) == {"a/1.jpg", "a/2.jpg", "b/1.jpg"}


def test_links_pipes_and_own_files_do_no_harm(tmp_path):
    write_files(tmp_path, {"a.jpg": b"a", "results.csv": b"-", "masks/a.jpg.ma.png": b"-"})
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "nothing")
    os.mkfifo(tmp_path / "pipe")
    files, _ = found(tmp_path, ignore=[tmp_path / "results.csv", tmp_path / "masks"])
    assert set(files) == {"a.jpg", "dangling", "pipe"}
    assert "cannot be opened" in files["dangling"]
    with pytest.raises(Refusal, match="no file or folder"):
        found(tmp_path / "nothing")


def test_a_damaged_entry_spoils_only_itself(tmp_path):
    archive = zipped({"a.jpg": b"first photograph", "b.jpg": b"second"}, zipfile.ZIP_STORED)
    write_files(tmp_path, {"bad.zip": archive.replace(b"first", b"worst"), "cut.zip": archive[:60]})
    files, _ = found(tmp_path)
    assert "corrupt inside" in files["bad.zip/a.jpg"]
    assert files["bad.zip/b.jpg"] == b"second"
    assert "truncated" in files["cut.zip"]


@pytest.mark.parametrize(("limit", "reason"), [("MAX_ARCHIVE_ENTRIES", "entries"), ("MAX_UNPACKED_BYTES", "unpacks")])
def test_an_archive_past_a_limit_is_refused_whole(tmp_path, monkeypatch, limit, reason):
    monkeypatch.setattr(sources, limit, 2)
    write_files(tmp_path, {"big.zip": zipped(CAMP)})
    [(path, refusal)] = found(tmp_path)[0].items()
    assert path == "big.zip"
    assert reason in refusal


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "C:", "a", "\0", "\udcff", "é" * 300])).map("".join))
def test_no_path_leaves_its_folder(name):
    path = clean_path(name)
    assert not {"", ".", ".."} & set(path.split("/"))
    assert "\0" not in path
    assert len(path.encode()) <= sources.MAX_PATH_BYTES
    assert clean_path(path) == path


def test_names_that_are_not_utf_8_stay_apart_and_no_control_character_stays(tmp_path):
    for name in (b"Jos\xe9.jpg", b"Jos\xe8.jpg", "a\x9b2J.jpg".encode(), b"b\x9b2J.jpg"):
        (tmp_path / os.fsdecode(name)).write_bytes(b"x")
    found = {source.path for source in Finder().find([tmp_path])}
    assert found == {"José.jpg", "Josè.jpg", "a\ufffd2J.jpg", "b\ufffd2J.jpg"}
