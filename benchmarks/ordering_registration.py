"""Registration against plain SIFT with MAGSAC.

    OUTFOLD_DATA=... python benchmarks/ordering_registration.py

Each Oxford sequence has six photos and the true homographies from the first. Simulated
sequences of blur, compression and slant, made from a time-lapse, stand in for those not there.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from common import data_folder

from oof.matching import register_files
from oof.matching.keypoints import describe, project, read_picture
from oof.matching.registration import register

GOOD = 5  # pixels of mean corner error


def plain(a: Path, b: Path) -> np.ndarray | None:
    sift = cv2.SIFT.create()
    (first, left), (second, right) = (
        sift.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None) for path in (a, b)
    )
    pairs = cv2.BFMatcher().knnMatch(left, right, k=2)
    kept = [best for best, other in pairs if best.distance < 0.8 * other.distance]
    source = np.float32([first[match.queryIdx].pt for match in kept])
    target = np.float32([second[match.trainIdx].pt for match in kept])
    return cv2.findHomography(source, target, cv2.USAC_MAGSAC, 3)[0] if len(kept) > 3 else None


def one_view(a: Path, b: Path) -> np.ndarray | None:
    """As the ordering task registers a pair."""
    found = register(describe(read_picture(a)), describe(read_picture(b)), one_camera=True)
    return found and found.homography


def slanted_views(a: Path, b: Path) -> np.ndarray | None:
    found = register_files(a, b)
    return found and found.homography


def corner_errors(sequence: Path, method) -> Iterator[float]:
    (first,) = sequence.glob("img1.*")
    height, width = read_picture(first).shape[:2]
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]])
    for number in range(2, 7):
        found = method(first, first.with_stem(f"img{number}"))
        true = project(np.loadtxt(sequence / f"H1to{number}p"), corners)
        yield np.inf if found is None else np.hypot(*(project(found, corners) - true).T).mean()


def simulate(photo: Path, folder: Path) -> None:
    ground = cv2.imread(str(photo))[200:800, 400:1200]
    for kind in ("blur", "jpeg", "slant"):
        (sequence := folder / kind).mkdir()
        cv2.imwrite(str(sequence / "img1.jpg"), ground)
        for step in range(1, 6):
            homography = np.vstack([cv2.getRotationMatrix2D((400, 300), 4 * step, 1), [0, 0, 1]])
            if kind == "slant":
                squeeze = np.cos(np.radians(10 + 12 * step))
                homography = [[squeeze, 0, 80], [0, 1, 0], [4e-5 * step, 0, 1]] @ homography
            view = cv2.warpPerspective(ground, homography, (800, 600))
            if kind == "blur":
                view = cv2.GaussianBlur(view, (0, 0), 1.6 * step)
            quality = [cv2.IMWRITE_JPEG_QUALITY, 32 >> step if kind == "jpeg" else 90]
            cv2.imwrite(str(sequence / f"img{step + 1}.jpg"), view, quality)
            np.savetxt(sequence / f"H1to{step + 1}p", homography)


def compare(title: str, folder: Path) -> None:
    for method in (plain, one_view, slanted_views):
        errors = {s.name: list(corner_errors(s, method)) for s in sorted(folder.iterdir())}
        good = np.array(list(errors.values())) < GOOD
        print(f"{title}, {method.__name__}: {good.sum()} of {good.size} under {GOOD} px")
        for name, own in errors.items():
            print(f"  {name:8}", *(f"{error:7.2f}" for error in own))


if __name__ == "__main__":
    data = data_folder()
    compare("Oxford", data / "oxford")
    with tempfile.TemporaryDirectory() as scratch:
        simulate(data / "timelapse/wiesn/6_2015.jpg", Path(scratch))
        compare("Simulated", Path(scratch))
