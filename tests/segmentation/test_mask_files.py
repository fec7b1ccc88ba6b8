"""Masks as annotation tools and scripts save them."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

from oof.data.mask_files import read_mask_files, read_probabilities
from oof.errors import OutfoldError

SOME = np.zeros((40, 48), bool)
SOME[8:32, 8:35] = True
MASKS = [np.zeros_like(SOME), SOME, np.ones_like(SOME)]
PHOTO = np.random.default_rng(0).integers(0, 256, (*SOME.shape, 3), np.uint8)


def paint(off, on):
    return lambda mask: Image.fromarray(np.array([off, on], np.uint8)[mask * 1])


def indexed(*palette):
    def draw(mask):
        image = Image.fromarray(mask.astype(np.uint8))
        image.putpalette(np.ravel(palette).tolist())
        return image

    return draw


def saved(folder, draw, suffix=".png", masks=MASKS):
    paths = [folder / f"{row}{suffix}" for row in range(len(masks))]
    for path, mask in zip(paths, masks, strict=True):
        draw(mask).save(path)
    return paths


CLEAR = {
    "coloured palette": (indexed((128, 0, 0), (0, 128, 0)), ".png"),
    "grey palette": (indexed((200,) * 3, (120,) * 3), ".png"),
    "palette in a TIFF": (indexed((68, 1, 84), (253, 231, 37)), ".tif"),
    "GIF": (paint(0, 255), ".gif"),
    "white in alpha": (paint((255, 255, 255, 0), (255,) * 4), ".png"),
    "grey and alpha": (paint((255, 0), (255, 255)), ".png"),
    "alpha in a TIFF": (paint((255, 0, 0, 0), (255, 0, 0, 255)), ".tif"),
    "opaque": (paint((0, 0, 0, 255), (255, 0, 0, 255)), ".png"),
    "JPEG": (paint(0, 255), ".jpg"),
    "one class, numbered 7": (paint(0, 7), ".png"),
}
UNCLEAR = {
    "1 and 2": (paint(1, 2), [2]),
    "red on white": (paint((255,) * 3, (255, 0, 0)), ["#ff0000"]),
    "red on blue": (paint((0, 0, 255), (255, 0, 0)), ["#FF0000"]),
    "white as index 0": (indexed((255,) * 3, (0,) * 3), [1]),
    "black in alpha": (paint((0,) * 4, (0, 0, 0, 255)), [0]),
    "optimised palettes": (lambda mask: paint((0,) * 3, (255, 0, 0))(mask).quantize(), ["#ff0000"]),
}


@pytest.mark.parametrize("way", CLEAR)
def test_a_mask_reads_the_same_however_it_is_stored(tmp_path, way):
    assert np.array_equal(list(read_mask_files(saved(tmp_path, *CLEAR[way]))), MASKS)


@pytest.mark.parametrize("way", UNCLEAR)
def test_an_unclear_mask_names_the_key_that_settles_it(tmp_path, way):
    draw, values = UNCLEAR[way]
    with pytest.raises(OutfoldError, match="mask_values"):
        list(read_mask_files(paths := saved(tmp_path, draw)))
    assert np.array_equal(list(read_mask_files(paths, values)), MASKS)


@pytest.mark.parametrize("classes", [[[0, 1, 255]], [[0, 1, 2, 3, 4, 255]], [[0, 1], [0, 2]]])
def test_several_classes_are_refused_within_a_file_or_across_files(tmp_path, classes):
    paths = saved(tmp_path, Image.fromarray, masks=np.uint8(classes)[:, None])
    with pytest.raises(OutfoldError, match="mask_values"):
        list(read_mask_files(paths))
    assert np.array_equal(list(read_mask_files(paths, [1])), np.uint8(classes)[:, None] == 1)


def test_a_photo_that_is_cut_out_is_a_mask_of_what_is_left(tmp_path):
    cut = [np.dstack([PHOTO, mask * np.uint8(255)]) for mask in MASKS[:2]]
    paths = saved(tmp_path, Image.fromarray, masks=cut)
    assert np.array_equal(list(read_mask_files(paths)), MASKS[:2])


def test_a_soft_edge_is_cut_at_half_and_no_data_is_background(tmp_path):
    soft = np.uint8(255 * gaussian_filter(SOME * 1.0, 0.7))
    Image.fromarray(soft).save(tmp_path / "a.png")
    tifffile.imwrite(
        tmp_path / "b.tif", np.uint8([[0, 1, 255]]), extratags=[(42113, "s", 0, "255")]
    )
    edged, marked = read_mask_files(sorted(tmp_path.iterdir()))
    assert np.array_equal(edged, soft > 127) and marked.tolist() == [[False, True, False]]


@pytest.mark.parametrize("way", ["coloured palette", "grey palette", "white in alpha", "GIF"])
def test_predicted_masks_may_be_stored_those_ways_too(tmp_path, way):
    assert np.array_equal(list(map(read_probabilities, saved(tmp_path, *CLEAR[way]))), MASKS)


def test_a_heat_map_is_not_taken_for_probabilities(tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "x.png")
    with pytest.raises(OutfoldError, match="save it in grey"):
        read_probabilities(tmp_path / "x.png")
