import contextlib
import io
import struct
from datetime import date
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pydicom import uid
from pydicom.data import get_testdata_file

from retinaq.shared.domain import Laterality
from retinaq.shared.photographs import Subject, UnreadablePhotograph, decode, read_header
from tests.support.photograph_files import FORMATS, dicom, exif, retina, saved, sixteen_bit

RGB = retina(320, 240)
JPEG = saved(RGB, quality=90)
SCAN = JPEG.index(b"\xff\xda")


def difference(decoded, rgb):
    return np.abs(decoded.pixels[..., ::-1].astype(int) - rgb).mean()


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_pixels(name):
    data = FORMATS[name](RGB)
    assert difference(decode(data, 240), RGB) <= (2 if "jp" in name else 1 if "ybr" in name else 0)
    halved = decode(data, 120)
    assert (halved.reduction, halved.width, halved.height) == (2, 320, 240)
    assert difference(halved, cv2.resize(RGB, (160, 120), interpolation=cv2.INTER_AREA)) < 1.5


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(("min_side", "reduction"), [(500, 1), (119, 1), (118, 2), (59, 4), (29, 8), (1, 8)])
def test_reduction_is_the_largest_that_keeps_the_shorter_side(kind, min_side, reduction):
    decoded = decode(saved(retina(317, 237), kind), min_side)
    assert decoded.reduction == reduction
    assert decoded.pixels.shape == (-(-237 // reduction), -(-317 // reduction), 3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_upright(kind, orientation):
    tagged = Image.fromarray(RGB)
    tagged.info["exif"] = exif(Orientation=orientation).tobytes()
    upright = np.asarray(ImageOps.exif_transpose(tagged))
    decoded = decode(saved(RGB, kind, exif=exif(Orientation=orientation)), 240)
    assert (decoded.height, decoded.width) == upright.shape[:2]
    assert difference(decoded, upright) < 3


def test_lossless_jpeg_is_reduced_after_decoding():
    decoded = decode(Path(get_testdata_file("SC_rgb_jpeg_gdcm.dcm", download=False)).read_bytes(), 25)
    assert decoded.pixels.shape == (25, 25, 3)
    assert decoded.pixels[0, 0].tolist() == [0, 0, 255]


def test_what_is_transparent_becomes_black():
    alpha = np.full(RGB.shape[:2], 255, np.uint8)
    alpha[:, :160] = 0
    pixels = decode(saved(np.dstack([RGB, alpha]), "PNG"), 240).pixels
    assert not pixels[:, :160].any()
    assert np.array_equal(pixels[:, 160:, ::-1], RGB[:, 160:])


def test_a_dark_photograph_stays_dark_in_sixteen_bits():
    assert difference(decode(sixteen_bit(RGB // 20, ".tif"), 240), RGB // 20) == 0


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_tiff_with_a_plane_for_each_colour(dtype, compression):
    buffer = io.BytesIO()
    planes = np.moveaxis(RGB, 2, 0).astype(dtype) * (np.iinfo(dtype).max // 255)
    tifffile.imwrite(buffer, planes, photometric="rgb", planarconfig="separate", compression=compression)
    assert difference(decode(buffer.getvalue(), 240), RGB) == 0


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_other_colour_spaces_come_out_as_bgr(mode):
    picture, buffer = Image.fromarray(RGB).convert(mode), io.BytesIO()
    picture.save(buffer, "JPEG", quality=95)
    assert difference(decode(buffer.getvalue(), 240), np.asarray(picture.convert("RGB"))) < 2


@pytest.mark.parametrize(
    "quirky",
    [
        pytest.param(JPEG + b"camera trailer \xff\xd8\xff" * 50, id="trailer"),
        pytest.param(JPEG[:-2] + bytes(4000) + JPEG[-2:], id="padding before the end marker"),
        pytest.param(JPEG[:-2], id="no end marker"),
        pytest.param(JPEG[:SCAN] + b"\x00\x00\x00" + JPEG[SCAN:], id="bytes between segments"),
        pytest.param(JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 :], id="spectral range left at zero"),
        pytest.param(JPEG.replace(b"JFIF\x00\x01", b"JFIF\x00\x02", 1), id="unknown JFIF version"),
        pytest.param(JPEG[:2] + b"\xff\xe1\x00\x0cExif\x00\x00junk" + JPEG[2:], id="damaged EXIF"),
    ],
)
def test_harmless_quirks_of_cameras_change_nothing(quirky):
    assert np.array_equal(decode(quirky, 240).pixels, decode(JPEG, 240).pixels)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("kept", [0.01, 0.5, 0.97])
def test_a_truncated_file_is_refused(name, kept):
    data = FORMATS[name](RGB)
    with pytest.raises(UnreadablePhotograph, match=r"truncated|cut short|not a photograph"):
        decode(data[: int(len(data) * kept)], 120)


def test_damaged_jpeg_is_never_half_decoded():
    half, progressive = len(JPEG) // 2, saved(RGB, progressive=True)
    with_thumbnail = JPEG[:2] + b"\xff\xe2" + struct.pack(">H", len(JPEG) + 2) + JPEG + JPEG[2:half]
    for damaged in (
        JPEG[:half] + b"\xff\xd9",
        JPEG[:half] + bytes(len(JPEG) - half),
        JPEG[:half] + bytes(len(JPEG) - half) + b"\xff\xd9",
        JPEG[:half] + JPEG[half + 1000 :],
        JPEG[:half] + bytes(1024) + JPEG[half + 1024 :],
        JPEG[: SCAN + 11] + bytes(3) + JPEG[SCAN + 14 : half] + b"\xff\xd9",
        progressive[: progressive.rindex(b"\xff\xda")],
        with_thumbnail,
    ):
        with pytest.raises(UnreadablePhotograph, match="truncated or corrupt"):
            decode(damaged, 120)


def two_pages():
    return saved(RGB, "TIFF", save_all=True, append_images=[Image.fromarray(RGB)])


def oversized():
    frame = JPEG.index(b"\xff\xc0")
    return JPEG[: frame + 5] + struct.pack(">HH", 20_000, 20_000) + JPEG[frame + 9 :]


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: b"", "empty"),
        (lambda: b"BMI of the patients, by village\n", "not a photograph"),
        (lambda: b"%PDF-1.7", "PDF"),
        (oversized, "20000 x 20000 pixels"),
        (two_pages, "several pictures"),
        (lambda: dicom(RGB, NumberOfFrames=128), "128 frames"),
        (lambda: dicom(RGB, syntax=uid.DeflatedExplicitVRLittleEndian), "encoding"),
    ],
)
def test_the_header_alone_refuses(make, reason):
    with pytest.raises(UnreadablePhotograph, match=reason):
        read_header(io.BytesIO(make()))


def test_a_file_past_the_size_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("w+b") as huge:
        huge.truncate(257 * 2**20)
        with pytest.raises(UnreadablePhotograph, match="256 MB"):
            read_header(huge)


def test_dicom_says_who_which_eye_and_when():
    data = dicom(
        RGB,
        PatientID="007",
        PatientName="राव^आशा",
        PatientBirthDate="19600229",
        PatientSex="F",
        ImageLaterality="L",
        StudyDate="20250301",
        AcquisitionDateTime="20250302101500",
        Manufacturer="Acme",
        ManufacturerModelName="NW-4",
    )
    header = read_header(io.BytesIO(data))
    assert header.camera == "Acme NW-4"
    assert header.subject == Subject("007", "आशा राव", date(1960, 2, 29), "female", Laterality.LEFT, date(2025, 3, 2))


SMALL = {name: save(retina(48, 32)) for name, save in FORMATS.items()}


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(sorted(SMALL)), st.integers(0, 700), st.binary(min_size=1, max_size=4))
def test_any_damage_gives_pixels_or_a_reason(name, position, noise):
    data = SMALL[name]
    with contextlib.suppress(UnreadablePhotograph):
        decoded = decode(data[:position] + noise + data[position + len(noise) :], 32)
        assert decoded.pixels.dtype == np.uint8
        assert decoded.pixels.shape[2] == 3
