"""Input past a limit is refused by a process that could not hold it."""

import resource
import subprocess
import sys

import pytest

from tests.competition import COMMAND

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")


def refusal_in_1_gb(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    result = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, preexec_fn=cap, timeout=60
    )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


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
