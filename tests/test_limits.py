"""Input past a limit is refused by a process that could not hold it."""

import resource
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.competition import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")


def refusal_in_1_gb(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    result = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=cap, timeout=60
    )
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    return result.stderr.splitlines()[-1]


def test_rows(tmp_path):
    (tmp_path / "labels.csv").write_bytes(b"id,y\n" + b"a,1\n" * 20_000_001)
    assert "20,000,001 rows is past the limit" in refusal_in_1_gb(
        "folds", tmp_path / "labels.csv", "-o", tmp_path / "f"
    )


def test_bytes(tmp_path):
    with (tmp_path / "labels.csv").open("wb") as file:
        file.truncate(5 << 30)
    assert "limit of 4 GB" in refusal_in_1_gb(
        "folds", tmp_path / "labels.csv", "-o", tmp_path / "f"
    )


def test_labels(tmp_path):
    (tmp_path / "labels.csv").write_text("id,y\n" + "".join(f"{n},c{n}\n" for n in range(30_000)))
    assert "30,000 labels is past the limit" in refusal_in_1_gb(
        "folds", tmp_path / "labels.csv", "-o", tmp_path / "f"
    )


def huge_png(path, side=40_000):
    """A black picture, written without holding it."""
    packer, row = zlib.compressobj(), bytes(1 + side // 8)
    data = b"".join(packer.compress(row) for _ in range(side)) + packer.flush()
    header = b"IHDR" + struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0)
    chunks = (
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
        for chunk in (header, b"IDAT" + data, b"IEND")
    )
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def huge_tiff(path):
    tifffile.imwrite(path, shape=(40_000, 40_000, 3), dtype="uint8")  # a sparse file


@pytest.mark.parametrize(
    ("name", "write", "limit"),
    [("0.png", huge_png, "limit of 178956970"), ("0.tif", huge_tiff, "limit of 2,147,483,648")],
)
@pytest.mark.parametrize("use", ["network", "segmentation", "overlaps"])
@pytest.mark.slow
def test_pixels(tmp_path, name, write, limit, use):
    (tmp_path / "images").mkdir()
    write(tmp_path / "images" / name)
    for id_ in range(1, 6):
        Image.new("RGB", (16, 16)).save(tmp_path / f"images/{id_}.png")
    cells = ["1 1", ""] if use == "segmentation" else ["0", "1"]
    (tmp_path / "y.csv").write_text("id,y\n" + "".join(f"{n},{cells[n % 2]}\n" for n in range(6)))
    (tmp_path / "r.toml").write_text(
        f'data = {{task = "{use if use == "segmentation" else "binary"}", labels = "y.csv", '
        f'images = "images"}}\nfolds.group_overlaps = {str(use == "overlaps").lower()}\n'
        'base.net = {network = "tiny_vgg", size = 16}'
    )
    line = refusal_in_1_gb("run", tmp_path / "r.toml")
    assert name in line
    assert limit in line


@pytest.mark.slow
def test_pixels_of_an_array(tmp_path):
    np.lib.format.open_memmap(tmp_path / "0.npy", "w+", np.uint8, (50_000, 50_000))
    (tmp_path / "y.csv").write_text("id,rle\n0,1 1\n1,\n")
    np.save(tmp_path / "1.npy", np.zeros((2, 2)))
    (tmp_path / "r.toml").write_text(
        'data = {task = "segmentation", labels = "y.csv"}\nbase.theirs.oof = "."'
    )
    assert "limit of 2,147,483,648" in refusal_in_1_gb("run", tmp_path / "r.toml")
