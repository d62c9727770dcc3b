"""DICOM's encodings, and headers that do not describe their pixels."""

import io
from datetime import date
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from retinaq.shared.domain import Laterality
from retinaq.shared.photographs import UnreadablePhotograph, decode, read_header
from tests.support.photograph_files import dicom, retina, saved

CASES = Path(__file__).parents[4] / "shared" / "data" / "cases"
RGB = retina(320, 240)
YBR = convert_color_space(RGB, "RGB", "YBR_FULL")
TWELVE, SIXTEEN = RGB.astype(np.uint16) * 16 + 7, RGB.astype(np.uint16) * 256 + 100
PLANES = np.moveaxis(RGB, 2, 0).tobytes()


def holding(pixel_data, syntax=uid.ExplicitVRLittleEndian, colours="RGB", bits=8, **attributes):
    """A file with this pixel data, whatever its header says of it."""
    dataset = pydicom.dcmread(io.BytesIO(dicom(RGB, PatientID="007", ImageLaterality="L")))
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate([bytes(pixel_data)]) if syntax.is_encapsulated else pixel_data
    dataset.PhotometricInterpretation = colours
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8 if bits == 8 else 16, bits, bits - 1
    dataset.update(attributes)
    dataset.save_as(buffer := io.BytesIO())
    return buffer.getvalue()


def jpeg_2000(samples, bits):
    return imagecodecs.jpeg2k_encode(samples, reversible=True, codecformat="j2k", bitspersample=bits)


def lossless_jpeg(samples, bits):
    return imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=bits, colorspace="RGB", outcolorspace="RGB")


SOUND = {
    "12-bit JPEG": (imagecodecs.jpeg8_encode(TWELVE, 98, bitspersample=12), uid.JPEGExtended12Bit, "YBR_FULL_422", 12),
    "12-bit lossless JPEG": (lossless_jpeg(TWELVE, 12), uid.JPEGLosslessSV1, "RGB", 12),
    "16-bit lossless JPEG": (lossless_jpeg(SIXTEEN, 16), uid.JPEGLosslessSV1, "RGB", 16),
    "8-bit JPEG 2000": (jpeg_2000(RGB, 8), uid.JPEG2000Lossless, "YBR_RCT", 8),
    "12-bit JPEG 2000": (jpeg_2000(TWELVE, 12), uid.JPEG2000Lossless, "YBR_RCT", 12),
    "16-bit JPEG 2000": (jpeg_2000(SIXTEEN, 16), uid.JPEG2000Lossless, "YBR_RCT", 16),
    "8-bit JPEG-LS": (imagecodecs.jpegls_encode(RGB), uid.JPEGLSLossless, "RGB", 8),
    "8-bit JPEG-LS in YBR": (imagecodecs.jpegls_encode(YBR), uid.JPEGLSLossless, "YBR_FULL", 8),
    "16-bit JPEG-LS": (imagecodecs.jpegls_encode(SIXTEEN), uid.JPEGLSLossless, "RGB", 16),
}


def difference(data):
    return np.abs(decode(data, 240).pixels[..., ::-1].astype(int) - RGB).mean()


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_file_gives_its_pixels(name):
    assert difference(holding(*SOUND[name])) <= (1 if name in ("12-bit JPEG", "8-bit JPEG-LS in YBR") else 0)


@pytest.mark.parametrize("name", SOUND)
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9"])
def test_a_stream_that_was_cut_short_is_never_half_read(name, ending):
    stream, *header = SOUND[name]
    with pytest.raises(UnreadablePhotograph, match="truncated"):
        decode(holding(bytes(stream[: len(stream) // 2]) + ending, *header), 240)


@pytest.mark.filterwarnings("ignore")
def test_planes_padding_and_bits_that_are_not_stored_change_nothing():
    assert difference(holding(PLANES, PlanarConfiguration=1)) == 0
    assert difference(holding(RGB.tobytes() + bytes(512))) == 0
    assert difference(holding((TWELVE | 0xA000).tobytes(), bits=12)) == 0


@pytest.mark.parametrize("brightness", [0, 0.02, 0.1])
def test_a_dark_or_grey_eye_is_not_taken_for_a_mislabelled_one(brightness):
    noise = np.random.default_rng(0).integers(0, 3, RGB.shape)
    grey = np.dstack([RGB[..., 1]] * 3)
    for pixels in (RGB * brightness, RGB * brightness + noise, grey, grey + noise):
        pixels = pixels.astype(np.uint8)
        for data in (holding(pixels.tobytes()), holding(np.moveaxis(pixels, 2, 0).tobytes(), PlanarConfiguration=1)):
            assert np.array_equal(decode(data, 240).pixels[..., ::-1], pixels)


MISLABELLED = {
    "says YBR, but the colours are RGB": lambda: holding(RGB.tobytes(), colours="YBR_FULL"),
    "says RGB, but the colours are YBR": lambda: holding(YBR.tobytes()),
    "YBR_FULL_422 in 8 bits is 153600 bytes": lambda: holding(RGB.tobytes(), colours="YBR_FULL_422"),
    "RGB in 8 bits is 230400 bytes, but there are 460800": lambda: holding(SIXTEEN.tobytes()),
    "RGB in 16 bits is 460800 bytes, but there are 230400": lambda: holding(RGB.tobytes(), bits=16),
    "samples in a pixel as 1": lambda: holding(SIXTEEN.tobytes(), bits=16, SamplesPerPixel=1),
    "says uncompressed": lambda: holding(encapsulate([saved(RGB)]), colours="YBR_FULL_422"),
    "no known coding": lambda: holding(RGB.tobytes(), uid.JPEGBaseline8Bit),
    "says 300 x 240, but the picture is 320": lambda: holding(saved(RGB), uid.JPEGBaseline8Bit, Columns=300),
    "colours are interleaved": lambda: holding(RGB.tobytes(), PlanarConfiguration=1),
    "each colour is a plane": lambda: holding(PLANES),
}


@pytest.mark.parametrize("how", MISLABELLED)
def test_a_header_that_disagrees_with_its_pixels_is_named(how):
    with pytest.raises(UnreadablePhotograph, match=f"header and its pixels disagree.*{how}"):
        decode(MISLABELLED[how](), 240)


@pytest.mark.parametrize("path", sorted(CASES.glob("dicom_*.dcm")), ids=lambda path: path.stem)
def test_files_that_were_misread(path):
    with pytest.raises(UnreadablePhotograph, match="header and its pixels disagree"):
        decode(path.read_bytes(), 240)


@pytest.mark.parametrize(
    "flaw",
    [{"NumberOfFrames": 2}, {"Rows": 60_000}, {"SamplesPerPixel": 1}, {"syntax": uid.DeflatedExplicitVRLittleEndian}],
)
def test_a_refused_file_still_says_whose_it_is(flaw):
    with pytest.raises(UnreadablePhotograph) as refused:
        read_header(io.BytesIO(dicom(RGB, PatientID="007", ImageLaterality="L", Manufacturer="Acme", **flaw)))
    subject = refused.value.subject
    assert (subject.patient, subject.eye, refused.value.camera) == ("007", Laterality.LEFT, "Acme")


@pytest.mark.parametrize("partial", ["2024", "202402", "2024-0100", "202402+0530", "00000000"])
def test_a_partial_time_of_acquisition_falls_back_to_the_studys_date(partial):
    header = read_header(io.BytesIO(dicom(RGB, AcquisitionDateTime=partial, StudyDate="20240209")))
    assert header.subject.captured_on == date(2024, 2, 9)


@pytest.mark.parametrize("name", ["12-bit JPEG", "8-bit JPEG-LS"])
def test_such_a_stream_outside_dicom_is_not_called_corrupt(name):
    with pytest.raises(UnreadablePhotograph, match="only inside DICOM"):
        read_header(io.BytesIO(SOUND[name][0]))
