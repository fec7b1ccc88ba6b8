"""Scientific and rare image formats, on simulated pixels."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import Dataset

from oof.data.images import find_images, list_images
from oof.data.images_decode import read_image, read_size
from oof.data.tiff import misread_by_release
from oof.errors import OutfoldError

RNG = np.random.default_rng(0)
COLOUR = RNG.integers(0, 256, (6, 9, 3), np.uint8)
SCAN = RNG.integers(0, 4096, (6, 9), np.uint16)
GDAL_NODATA = 42113


def dicom_file(path, pixels, kind="MONOCHROME2", **tags):
    dataset = Dataset()
    dataset.SOPClassUID = "1.2.840.10008.5.1.4.1.1.7"
    dataset.set_pixel_data(pixels, kind, 8 if pixels.itemsize == 1 else 12)
    dataset.update(tags)
    dataset.save_as(path, enforce_file_format=True)
    return path


def windowed(values, centre, width):
    """The linear window of the DICOM standard, C.11.2.1.2."""
    return np.clip((values - (centre - 0.5)) / (width - 1) + 0.5, 0, 1)


CT = {"Modality": "CT", "RescaleSlope": 0.5, "RescaleIntercept": -1024}
UNITS = SCAN * 0.5 - 1024


@pytest.mark.parametrize(("kind", "tags", "expected"), [
    ("MONOCHROME2", {}, (SCAN - SCAN.min()) / np.ptp(SCAN)),
    ("MONOCHROME1", {}, 1 - (SCAN - SCAN.min()) / np.ptp(SCAN)),
    ("MONOCHROME2", CT, (UNITS + 1024) / 4095),
    ("MONOCHROME2", CT | {"WindowCenter": 40, "WindowWidth": 800}, windowed(UNITS, 40, 800)),
    ("MONOCHROME1", {"WindowCenter": [2000, 9], "WindowWidth": [9000, 9]},
        1 - windowed(SCAN, 2000, 9000)),
    ("MONOCHROME2", {"WindowCenter": 2000, "WindowWidth": 900, "VOILUTFunction": "SIGMOID"},
        1 / (1 + np.exp(-4 * (SCAN - 2000.0) / 900))),
])  # fmt: skip
def test_dicom_is_shown_as_a_viewer_shows_it(tmp_path, kind, tags, expected):
    path = dicom_file(tmp_path / "x.dcm", SCAN, kind, **tags)
    assert read_size(path) == (6, 9) and read_image(path).dtype == np.uint8
    assert np.abs(read_image(path) - 255 * expected[..., None]).max() <= 0.501


def test_dicom_in_colour_in_frames_or_with_a_lookup_table(tmp_path):
    assert np.array_equal(read_image(dicom_file(tmp_path / "a.dicom", COLOUR, "RGB")), COLOUR)
    frames = np.stack([np.full((6, 9), level, np.uint8) for level in (0, 51, 102, 255)])
    assert read_image(dicom_file(tmp_path / "b.dcm", frames))[0, 0].tolist() == [0, 51, 102, 255]
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [4, 1, 16])
    table.add_new("LUTData", "US", [0, 13107, 26214, 65535])
    path = dicom_file(tmp_path / "c.dcm", np.uint16([[0, 2, 3, 9]]), VOILUTSequence=[table])
    assert read_image(path)[0, :, 0].tolist() == [0, 51, 102, 255]
    (tmp_path / "d.dcm").write_text("no picture")
    with pytest.raises(OutfoldError, match=r"d\.dcm: not a usable image"):
        read_image(tmp_path / "d.dcm")


@pytest.mark.parametrize(
    ("dtype", "mark"),
    [("f4", -9999), ("f4", np.nan), ("f4", -3.4028235e38), ("i2", -9999), ("u2", 65535)],
)
def test_no_data_takes_the_mean_of_its_band(tmp_path, dtype, mark):
    pixels = np.array([[10, 30, mark]], dtype)
    tifffile.imwrite(tmp_path / "x.tif", pixels, extratags=[(GDAL_NODATA, "s", 0, str(mark))])
    low, high, gap = read_image(tmp_path / "x.tif")[0, :, 0]
    assert gap == pytest.approx((low + high) / 2) and misread_by_release(tmp_path / "x.tif")


def test_every_page_of_a_tiff_is_a_band_and_a_preview_is_none(tmp_path):
    paged, plain = tmp_path / "paged.tif", tmp_path / "plain.tif"
    for page in np.moveaxis(COLOUR, 2, 0):
        tifffile.imwrite(paged, page, append=True)
    for page in (COLOUR, COLOUR[:3, :4]):
        tifffile.imwrite(plain, page, append=True, extratags=[(GDAL_NODATA, "s", 0, "255")])
    assert np.array_equal(read_image(paged), COLOUR) and np.array_equal(read_image(plain), COLOUR)
    assert misread_by_release(paged) and not misread_by_release(plain)


def test_rarer_extensions_are_listed_and_read(tmp_path):
    for name, form in {"a.jfif": "JPEG", "b.avif": "AVIF", "c.JPE": "JPEG"}.items():
        Image.new("RGB", (16, 16), (200, 30, 90)).save(tmp_path / name, form)
    listed = list_images([tmp_path])
    assert list(listed) == ["a", "b", "c"]
    assert np.allclose(list(map(read_image, listed.values())), (200, 30, 90), atol=4)


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "CMYK"])
def test_resizing_on_the_way_gives_the_pixels_of_resizing_afterwards(tmp_path, mode):
    path = tmp_path / ("x.jpg" if mode == "CMYK" else "x.png")
    Image.fromarray(COLOUR).convert(mode).save(path)
    plain = Image.open(path).convert("RGB").resize((7, 4), Image.Resampling.BICUBIC)
    assert np.array_equal(read_image(path, (4, 7)), plain)
    assert np.array_equal(read_image(path, (4, 7), [2, 0]), np.asarray(plain)[..., [2, 0]])


WITHOUT_CODECS = """
import sys
sys.modules["imagecodecs"] = sys.modules["pydicom"] = None
from pathlib import Path
from oof.data.images_decode import read_image
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        print(read_image(path).shape)
    except ValueError as error:
        print(str(error).partition("; ")[2])
"""


def test_a_rare_codec_is_needed_only_by_its_own_files(tmp_path):
    from imagecodecs import png_encode

    Image.fromarray(SCAN).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "b.tif", SCAN, compression="zlib")
    (tmp_path / "c.png").write_bytes(png_encode(np.dstack([SCAN] * 3)))
    tifffile.imwrite(tmp_path / "d.tif", SCAN, compression="lzw")
    dicom_file(tmp_path / "e.dcm", SCAN)
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_CODECS, tmp_path], text=True)
    expected = ["(6, 9, 3)"] * 2 + ["pip install imagecodecs"] * 2 + ["pip install pydicom"]
    assert printed.splitlines() == expected


def test_an_id_may_be_any_path_to_its_image_and_to_no_other(tmp_path):
    files = [tmp_path / part / "images/cats/cafe\u0301.png" for part in ("train", "test")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.touch()
    folder, rest = tmp_path / "train/images", "cats/caf\u00e9"
    starts = ["", "./", "images/", "./train/images/", "../images/", f"{folder}/", "/in/x/images/"]
    ids = [*(start + rest for start in starts), "train\\images\\cats\\caf\u00e9.png"]
    assert find_images(ids, [folder]) == [files[0]] * len(ids)
    assert find_images([f"test/images/{rest}"], [folder, tmp_path / "test/images"]) == files[1:]
    for other in (f"test/images/{rest}", f"elsewhere/{rest}", str(files[1])):
        with pytest.raises(OutfoldError, match="no image for 1"):
            find_images([other], [folder])
