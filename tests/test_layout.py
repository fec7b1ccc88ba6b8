import ast
import subprocess
import sys
from pathlib import Path

from tests.competition import COMMAND

ROOT = Path(__file__).parent.parent


def importers(package, *libraries):
    found = set()
    for file in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            if any(name.split(".")[0] in libraries for name in names):
                found.add(file.relative_to(ROOT).as_posix())
    return found


def test_only_networks_import_keras():
    found = importers("oof", "keras", "tensorflow") | importers("ensemble", "keras", "tensorflow")
    assert found
    assert all(file.startswith(("oof/models/networks/", "oof/models/unet/")) for file in found)


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip().split(".")[0] for line in lines}


def test_help_imports_nothing_heavy():
    found = imported_by("--help")
    assert "click" in found
    assert not found & {"numpy", "polars", "pydantic"}


def test_libraries_are_imported_only_by_the_stage_that_uses_them(competition):
    competition.recipe["stack"]["learners"] = ["lightgbm"]
    first, second = (imported_by("run", competition.save()) for _ in range(2))
    assert "lightgbm" in first
    assert not first & {"tensorflow", "keras"}
    assert not second & {"lightgbm", "sklearn", "scipy", "cv2", "matplotlib"}
