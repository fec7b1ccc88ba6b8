"""What reading files costs, in CPU time on one thread.

python benchmarks/reading.py tables    simulated predictions as CSV, against pandas
python benchmarks/reading.py images    real photos from $OUTFOLD_DATA, against plain Pillow
"""

import os
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import numpy as np
import pandas as pd
from common import data_folder
from PIL import Image

from oof.data.files import read_sheet
from oof.data.images import list_images
from oof.data.images_decode import read_image

SIZE = (126, 126)


def cpu_seconds(function, repeats=3):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        function()
        seconds.append(time.process_time() - start)
    return min(seconds)


def parse(path, fractions):
    sheet = read_sheet(path, "id", fractions)
    sheet.parse(sheet.columns[1:], np.float32)
    return sheet


def time_tables():
    with tempfile.TemporaryDirectory() as scratch:
        clean, gap = Path(scratch, "clean.csv"), Path(scratch, "gap.csv")
        for rows, columns in ((40_479, 17), (2_000, 400)):
            frame = pd.DataFrame(np.random.default_rng(0).random((rows, columns))).add_prefix("p")
            frame.to_csv(clean, index_label="id")
            frame.iloc[-1, -1] = np.nan
            frame.to_csv(gap, index_label="id", na_rep="NA")
            peer = cpu_seconds(partial(pd.read_csv, clean))
            print(f"{rows:,} x {columns}: pandas.read_csv takes {peer:.3f} s")
            ways = {"floats": (clean, True), "text": (clean, False), "row by row": (gap, True)}
            for way, arguments in ways.items():
                ratio = cpu_seconds(partial(parse, *arguments)) / peer
                cell = parse(*arguments).frame.estimated_size() / frame.size
                print(f"  {way:12}{ratio:5.2f} of its time, {cell:4.1f} bytes a cell")


def time_images(count=100):
    def plain(path):
        return np.asarray(Image.open(path).convert("RGB").resize(SIZE, Image.Resampling.BICUBIC))

    for name in ("eurosat", "ham10000", "planet-chips/train-jpg", "oxford"):
        folder = data_folder() / name
        paths = list(list_images([folder]).values())[:count]
        ours, peer = (
            cpu_seconds(lambda read=read, paths=paths: list(map(read, paths))) / len(paths)
            for read in (partial(read_image, size=SIZE), plain)
        )
        print(f"{name:24}{1000 * ours:5.2f} ms an image, {ours / peer:.2f} of Pillow's time")


if __name__ == "__main__":
    {"tables": time_tables, "images": time_images}[sys.argv[1]]()
