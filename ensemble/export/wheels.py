"""The wheels with which an export installs where there is no internet."""

import base64
import hashlib
import json
import logging
import re
import subprocess
import sys
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from ensemble.export.base_models import INDEX, ModelIndex
from oof.errors import OutfoldError

WHEELS = "wheels"
PACKAGES = ("outfold", "oof", "ensemble")
# Hundreds of megabytes each, and so left out of an export that does not use them.
LARGE = {"keras", "tensorflow", "xgboost"}
IMPORT = re.compile(r"^\s*(?:from|import)\s+(\w+)", re.MULTILINE)
log = logging.getLogger("outfold")


def add_wheels(export: Path) -> None:
    """outfold and all that it needs, in the versions installed here, for this Python and system."""
    folder = export / WHEELS
    folder.mkdir()
    own = write_own_wheel(folder, requirements(export))
    log.info("Fetching the wheels of outfold's dependencies, which may take minutes")
    # The public part of a version such as 2.10.0+cu128, which is what an index has.
    installed = {d.name: d.version.partition("+")[0] for d in metadata.distributions() if d.name}
    installed.pop("outfold", None)
    with tempfile.TemporaryDirectory() as scratch:
        pins = Path(scratch, "constraints.txt")
        pins.write_text("".join(f"{name}=={version}\n" for name, version in installed.items()))
        command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--wheel-dir", str(folder)]
        # Images such as Colab's hold versions that pip would not put together; then any will do.
        for constraints in (["--constraint", str(pins)], []):
            fetched = subprocess.run([*command, *constraints, own], capture_output=True, text=True)
            if not fetched.returncode:
                return
    errors = [line for line in fetched.stderr.splitlines() if line.startswith("ERROR")]
    cause = (errors or fetched.stderr.splitlines() or ["pip failed"])[-1]
    raise OutfoldError(f"cannot fetch the wheels ({cause}); export where pip reaches its index")


def requirements(export: Path) -> list[str]:
    """outfold's own, less the large ones that are unused, and those of the user's models."""
    modules, owners = _modules_used(export), metadata.packages_distributions()
    used = {name for module in modules for name in owners.get(module, ())} - {"outfold"}
    kept = {name: name for name in used}
    for each in map(Requirement, metadata.requires("outfold") or ()):
        if each.marker:  # a reader of rare formats goes along if it is installed here
            wanted = each.marker.evaluate({"extra": "formats"}) and each.name in owners
        else:
            wanted = each.name not in LARGE - modules
        if wanted:
            kept[each.name] = f"{each.name}{each.specifier}"
    return sorted(kept.values())


def _modules_used(export: Path) -> set[str]:
    """Top-level names, of the base models' libraries and of those that own code imports."""
    code = (file.read_text("utf-8", "replace") for file in export.rglob("*.py"))
    paths = [module for text in code for module in IMPORT.findall(text)]
    for file in export.glob("stack/**/stack.json"):
        paths += [which for which, _ in json.loads(file.read_bytes())["learners"].values()]
    for saved in ModelIndex.model_validate_json((export / INDEX).read_bytes()).models.values():
        network, estimator = (str(saved.settings.get(k) or "") for k in ("network", "estimator"))
        engine = ["timm" if network.startswith("timm/") else "keras"] if network else []
        paths += [network, estimator, *engine]
    used = {re.split("[.:]", path)[0] for path in paths}
    return used | ({"tensorflow"} if "keras" in used else set())


def write_own_wheel(folder: Path, requires: list[str]) -> Path:
    """From the files that are running now, since no index has outfold."""
    installed = metadata.distribution("outfold")
    info = f"outfold-{installed.version}.dist-info"
    about = ["Metadata-Version: 2.1", "Name: outfold", f"Version: {installed.version}"]
    about += [f"Requires-Dist: {each}" for each in requires]
    contents = {
        f"{info}/METADATA": "\n".join([*about, ""]).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": b"[console_scripts]\noutfold = outfold.__main__:main\n",
    }
    home = Path(__file__).parents[2]
    for file in sorted(file for package in PACKAGES for file in (home / package).rglob("*")):
        if file.is_file() and file.parent.name != "__pycache__":
            contents[file.relative_to(home).as_posix()] = file.read_bytes()
    record = [f"{name},sha256={_sha256(data)},{len(data)}\n" for name, data in contents.items()]
    contents[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    wheel = folder / f"outfold-{installed.version}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)
    return wheel


def _sha256(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
