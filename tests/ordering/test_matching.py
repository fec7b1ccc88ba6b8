from itertools import combinations

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import cdist

from ensemble.tasks.ordering.demo import Flights
from oof import OutfoldError
from oof.matching import overlap_groups, register_files
from oof.matching.groups import describe_file, join, merged
from oof.matching.index import candidates
from oof.matching.keypoints import describe, project, read_picture
from oof.matching.registration import RATIO, nearest, register


def ground(seed):
    """320 x 540 pixels."""
    return next(Flights(200).place(np.random.default_rng(seed))).clip(0, 255).astype(np.uint8)


def stamped(picture, top=160, left=5):
    picture = picture.copy()
    picture[top : top + 36, left : left + 130] = 255
    for row, text in enumerate(("Aerial (R) 4&2", "k7 Maps #Qz")):
        cv2.putText(picture, text, (left + 2, top + 15 + 17 * row), 0, 0.55, (0, 0, 0), 1)
    return picture


def saved(folder, pictures):
    paths = [folder / f"{number}.jpg" for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        Image.fromarray(picture).save(path, quality=85)
    return paths


def corner_error(found, true, shape):
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * shape[1::-1]
    return np.hypot(*(project(found.homography, corners) - project(true, corners)).T).mean()


@given(st.integers(0, 1000), st.integers(1, 600), st.integers(2, 60))
def test_nearest_descriptors_agree_with_all_distances(seed, rows, others):
    random = np.random.default_rng(seed)
    a, b = (random.integers(60, size=(n, 128), dtype=np.uint8) for n in (rows, others))
    a[::3] = b[random.integers(others, size=len(a[::3]))] + random.integers(9, size=a[::3].shape)
    distances = cdist(a, b, "sqeuclidean")
    best, second = np.sort(distances)[:, :2].T + 1
    matches, distinct = nearest(a, b)
    assert sorted(matches[:, 1]) == sorted(set(distances.argmin(axis=1)))
    for (row, other), passed in zip(matches, distinct, strict=True):
        rivals = distances.argmin(axis=1) == other
        assert (best / second)[row] == pytest.approx((best / second)[rivals].min())
        assert passed == (best[row] < RATIO**2 * second[row])


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 1), (35, 0.6), (180, 1.5)])
def test_a_known_homography_is_found(degrees, zoom):
    first = ground(0)[:240, :300]
    true = np.vstack([cv2.getRotationMatrix2D((140, 110), degrees, zoom), [1e-4, -1e-4, 1]])
    second = (0.7 * cv2.warpPerspective(first, true, (300, 240))).astype(np.uint8)
    found = register(describe(first), describe(second))
    assert corner_error(found, true, first.shape) < 1
    assert found.overlap.error == pytest.approx(0.3 * first.mean(), rel=0.15)


def test_files_register_in_their_own_pixels_and_from_the_side(tmp_path):
    first = ground(1)[:140, :150]  # enlarged to be described
    true = np.array([[0.6, 0, 5], [0, 2, 0], [0, 0, 1]])
    paths = saved(tmp_path, [first, cv2.warpPerspective(first, true, (100, 280))])
    assert corner_error(register_files(*paths), true, first.shape) < 3


@pytest.mark.parametrize("spot", [(160, 5), (120, 60)])
def test_a_shared_logo_links_nothing(spot, monkeypatch):
    a, b = describe(stamped(ground(2)[:200, :260])), describe(stamped(ground(3)[:200, :260], *spot))
    assert register(a, b) is None
    monkeypatch.setattr("oof.matching.registration.LEAST_STAMPED_SPREAD", 0)
    assert register(a, b), "the logo does match"


def test_a_logo_does_not_hide_the_true_match():
    wide = ground(4)
    a, b = (describe(stamped(wide[:200, left : left + 260])) for left in (0, 215))
    assert project(register(a, b).homography, np.array([230, 50])) == pytest.approx([15, 50], abs=1)


def test_overlaps_and_near_duplicates_are_grouped(tmp_path):
    wide, other = ground(5), ground(6)[:180, :180]
    pictures = {
        0: [wide[:180, left : left + 180] for left in (0, 270, 135)],  # joined by the last
        1: [other, np.rot90(other), other[:, ::-1] // 2, cv2.resize(other, (110, 110))],
        2: [ground(7)[:64, :64], ground(7)[6:70, 8:72]],
        3: [np.zeros((50, 50, 3), np.uint8)],
        4: [np.zeros((1, 1, 3), np.uint8)],
    }
    paths = saved(tmp_path, [picture for own in pictures.values() for picture in own])
    expected = [group for group, own in pictures.items() for _ in own]
    assert overlap_groups(paths, jobs=1).tolist() == overlap_groups(paths, 2).tolist() == expected
    owners = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0])
    assert overlap_groups(paths, owners=owners).tolist() == [*expected[:-1], 0]
    assert overlap_groups(paths[-2:]).tolist() == [0, 1]


def test_the_index_finds_the_groups_of_all_pairs_with_few_tries(tmp_path):
    Flights(176, 132, sets_per_place=2).write(tmp_path, range(10), seed=0, shuffled=False)
    images, owners = list(map(describe_file, sorted(tmp_path.iterdir()))), np.arange(50)
    every = [(a, b, False) for a, b in combinations(range(50), 2)]
    few = candidates(images, owners)
    groups = join(images, few, owners).tolist()
    assert groups == join(images, every, owners).tolist() == (owners // 10).tolist()
    assert len(few) < len(every) / 3


def test_two_groupings_merge():
    assert merged(np.array([5, 5, 1, 2, 3]), np.array([0, 1, 1, 2, 0])).tolist() == [0, 0, 0, 1, 0]


def test_deep_images_are_read_and_bad_ones_named(tmp_path):
    picture = ground(8)[:160, :160]
    deep = np.dstack([picture, picture[..., :1]]).astype(np.uint16) * 4 + 3000
    tifffile.imwrite(tmp_path / "deep.tif", deep, photometric="minisblack", planarconfig="contig")
    assert overlap_groups([tmp_path / "deep.tif", *saved(tmp_path, [picture])]).tolist() == [0, 0]
    (tmp_path / "bad.jpg").write_text("not an image")
    with pytest.raises(OutfoldError, match=r"bad\.jpg: not a usable image"):
        overlap_groups([tmp_path / "bad.jpg"])


@pytest.mark.parametrize(("name", "number"), [("bark", 6), ("boat", 5), ("graf", 4), ("leuven", 6)])
def test_oxford_pairs(data, name, number):
    folder = data / "oxford" / name
    found = register_files(folder / "img1.jpg", folder / f"img{number}.jpg")
    true = np.loadtxt(folder / f"H1to{number}p")
    assert corner_error(found, true, read_picture(folder / "img1.jpg").shape) < 5


def test_timelapse_tiles_join_by_place_and_not_by_logo(data, tmp_path):
    views = ["dubai/12_1990", "kuwait/2_2017", "wiesn/6_2015"]
    pictures = [read_picture(data / f"timelapse/{view}.jpg") for view in views]
    tiles = [p[-256 - up : len(p) - up, :256] for p in pictures for up in (0, 100)]
    assert overlap_groups(saved(tmp_path, tiles)).tolist() == [0, 0, 1, 1, 2, 2]
