from types import SimpleNamespace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from oof.data.images import find_images, list_images
from oof.data.images_decode import read_image, read_size, resize
from oof.errors import OutfoldError
from oof.models.networks.pixels import store_pixels

RNG = np.random.default_rng(0)
COLOUR = RNG.integers(0, 256, (6, 9, 3), np.uint8)
DEEP = RNG.integers(0, 65536, (6, 9, 4), np.uint16)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def test_ids_find_their_files(tmp_path):
    files = touch(tmp_path, "a/1.2.3.jpg", "a/x.PNG", "a/cats/tom.tif", "b/NA.jpeg", "a/1.2.jpg")
    ids = ["1.2.3", "x.PNG", "tom", "NA", "1.2", "cats/tom.tif", "b/NA.jpeg"]
    assert find_images(ids, [tmp_path / "a", tmp_path / "b"]) == [*files, files[2], files[3]]


def test_missing_images_are_listed_together(tmp_path):
    touch(tmp_path, "a.jpg", "b.txt")
    with pytest.raises(OutfoldError, match="2 of 3 ids: 'b', 'c'"):
        find_images(["a", "b", "c"], [tmp_path])
    with pytest.raises(OutfoldError, match="no such folder"):
        find_images(["a"], [tmp_path / "absent"])


def test_an_id_that_fits_two_files_is_refused(tmp_path):
    touch(tmp_path, "a.jpg", "a.tif")
    for attempt in (lambda: find_images(["a"], [tmp_path]), lambda: list_images([tmp_path])):
        with pytest.raises(OutfoldError, match=r"a\.jpg.*a\.tif"):
            attempt()


def test_listing_uses_paths_only_where_names_repeat(tmp_path):
    touch(tmp_path, "dog/b.1.jpg", "cat/a.jpg", "cat/._a.jpg", ".trash/a.jpg", "notes.txt")
    assert list(list_images([tmp_path])) == ["a", "b.1"]
    touch(tmp_path, "dog/a.jpg")
    listed = list_images([tmp_path])
    assert list(listed) == ["cat/a", "dog/a", "dog/b.1"]
    assert find_images(list(listed), [tmp_path]) == list(listed.values())


@pytest.mark.parametrize(("mode", "name"), [
    ("L", "x.png"), ("P", "x.png"), ("P", "x.gif"), ("1", "x.png"), ("RGBA", "x.png"),
    ("LA", "x.png"), ("CMYK", "x.tif"), ("P", "x.tif"), ("L", "x.tif"), ("1", "x.tif"),
])  # fmt: skip
def test_modes_become_rgb(tmp_path, mode, name):
    image = Image.fromarray(COLOUR).convert(mode)
    image.save(tmp_path / name)
    pixels = read_image(tmp_path / name)
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, image.convert("RGB"))


def test_a_cmyk_jpeg_is_not_a_negative(tmp_path):
    Image.new("RGB", (16, 16), (200, 30, 90)).convert("CMYK").save(tmp_path / "x.jpg")
    assert np.allclose(read_image(tmp_path / "x.jpg"), (200, 30, 90), atol=3)


def test_transparency_lies_on_white_unless_alpha_is_asked_for(tmp_path):
    rgba = np.uint8([[[10, 20, 30, 255], [10, 20, 30, 0]]])
    Image.fromarray(rgba).save(tmp_path / "x.png")
    assert read_image(tmp_path / "x.png").tolist() == [[[10, 20, 30], [255, 255, 255]]]
    assert np.array_equal(read_image(tmp_path / "x.png", bands=[0, 1, 2, 3]), rgba)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_stand_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(COLOUR).save(tmp_path / "x.png", exif=exif)
    tifffile.imwrite(tmp_path / "x.tif", COLOUR, extratags=[(274, "H", 1, orientation)])
    expected = ImageOps.exif_transpose(Image.open(tmp_path / "x.png"))
    assert np.array_equal(read_image(tmp_path / "x.png"), expected)
    assert np.array_equal(read_image(tmp_path / "x.tif"), expected)
    Image.fromarray(COLOUR).save(tmp_path / "x.jpg", exif=exif)
    assert {read_size(path) for path in tmp_path.iterdir()} == {expected.size[::-1]}


@pytest.mark.parametrize("bands", [1, 3])
def test_sixteen_bit_png_keeps_every_bit(tmp_path, bands):
    deep = DEEP[..., :bands].copy()
    (tmp_path / "x.png").write_bytes(imagecodecs.png_encode(deep))
    assert (np.rint(read_image(tmp_path / "x.png") * 65535) == deep).all()


@pytest.mark.parametrize("options", [
    {"photometric": "rgb", "compression": "lzw"},
    {"photometric": "minisblack", "planarconfig": "contig", "byteorder": ">"},
    {"photometric": "minisblack", "planarconfig": "separate"},
])  # fmt: skip
def test_four_band_tiff_keeps_every_bit(tmp_path, options):
    in_planes = options.get("planarconfig") == "separate"
    tifffile.imwrite(tmp_path / "x.tif", DEEP.transpose(2, 0, 1) if in_planes else DEEP, **options)
    assert np.array_equal(np.rint(read_image(tmp_path / "x.tif") * 65535), DEEP)
    assert np.array_equal(
        np.rint(read_image(tmp_path / "x.tif", bands=[3, 0]) * 65535), DEEP[..., [3, 0]]
    )


def test_planets_own_files(data):
    tiff = next((data / "planet-chips/tif").iterdir())
    assert np.array_equal(np.rint(read_image(tiff) * 65535), tifffile.imread(tiff))
    red, green, _ = read_image(data / "planet-chips/train-jpg/train_10.jpg").mean(axis=(0, 1))
    assert red < green < 128  # a dark green forest


def test_a_fourth_band_is_not_resized_as_alpha():
    pixels = np.full((8, 8, 4), (50, 100, 150, 0), np.uint8)
    assert (resize(pixels, (3, 5)) == pixels[:3, :5]).all()


def test_mixed_depths_and_sizes_share_one_scale(tmp_path):
    Image.new("L", (7, 5), 51).save(tmp_path / "a.png")
    Image.new("I;16", (3, 9), 13107).save(tmp_path / "b.png")
    store_pixels(tmp_path / "pixels.npy", [tmp_path / "a.png", tmp_path / "b.png"], (4, 6), None)
    assert np.load(tmp_path / "pixels.npy").shape == (2, 4, 6, 3)
    assert np.allclose(np.load(tmp_path / "pixels.npy"), 0.2)


def test_broken_images_are_listed_together_before_training(bench, tmp_path):
    good = bench.problem.train.images
    bad = touch(tmp_path, "empty.jpg", "cut.png", "four.tif", "nan.tif")
    bad[1].write_bytes(good[0].read_bytes()[:200])
    tifffile.imwrite(bad[2], DEEP, photometric="rgb")
    tifffile.imwrite(bad[3], np.full((4, 5), np.nan, np.float32))
    with pytest.raises(OutfoldError, match=r"4 of 120.*empty\.jpg.*cut\.png.*4 bands.*NaN"):
        bench.with_images([*good[4:], *bad]).fold()
    assert not (bench.store.root / "models").exists()


def test_pixels_that_would_fill_the_disk_are_refused_at_the_first_image(bench, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=1e9))
    with pytest.raises(OutfoldError, match=r"1\.5 GB of pixels do not fit the 1\.0 GB"):
        bench.fold(size=2048)
