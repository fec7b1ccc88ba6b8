"""Kill a run at random moments, and compare what it ends with to an unbroken run.

python benchmarks/kills.py [KILLS] [RECIPE]     (by default 50, on simulated tables)
"""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def second_level_bytes(work):
    files = [*work.glob("stacks/*/**/*.*"), *work.glob("boards/*/*.*"), *work.glob("test/*/*.*")]
    # skops writes memory addresses, which the stack's manifest then holds a checksum of.
    files = [file for file in files if file.suffix != ".skops" and file.name != "manifest.json"]
    assert any(file.name == "board.json" for file in files)
    return {file.relative_to(work): file.read_bytes() for file in files}


def kill_and_resume(recipe, kills):
    """Each round kills a fresh run up to three times and lets it finish. Returns the kills."""
    chance, done = random.Random(0), 0
    with tempfile.TemporaryDirectory() as scratch:

        def start(work):
            command = [sys.executable, "-m", "ensemble.cli", "submit", recipe, "--workdir", work]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return subprocess.Popen([*command, "-o", work / "out.csv"], **quiet)

        def result(work):
            assert start(work).wait() == 0
            return second_level_bytes(work), (work / "out.csv").read_bytes()

        began = time.monotonic()
        expected = result(Path(scratch, "unbroken"))
        seconds = time.monotonic() - began
        while done < kills:
            work = Path(tempfile.mkdtemp(dir=scratch))
            for _ in range(min(3, kills - done)):
                finished = set(work.glob("*/" + "?" * 20))
                process = start(work)
                try:
                    assert process.wait(chance.uniform(0.3, 1) * seconds) == 0
                    break
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()
                    done += 1
                assert all(folder.exists() for folder in finished)
            assert result(work) == expected
    return done


if __name__ == "__main__":
    from common import write_competition

    with tempfile.TemporaryDirectory() as folder:
        write_competition(Path(folder), train=2000, test=3000, tables=3, labels=6)
        count = int(sys.argv[1]) if sys.argv[1:] else 50
        path = sys.argv[2] if sys.argv[2:] else Path(folder, "recipe.toml")
        print(
            f"{kill_and_resume(path, count)} kills; every run ended with the unbroken run's bytes"
        )
