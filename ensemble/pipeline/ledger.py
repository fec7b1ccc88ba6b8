"""A record of each submission, beside the recipe: one JSON object per line."""

import hashlib
import os
from datetime import datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from ensemble.pipeline.job import Job
from oof import terminal
from oof.errors import OutfoldError
from oof.store import replacing
from oof.terminal import figure


class Record(BaseModel):
    time: str
    file: str
    sha256: str
    recipe: str
    recipe_text: str
    overrides: list[str]
    chosen: str
    metric: str
    score: float
    low: float
    high: float
    leaderboard: float | None = None


def path_for(recipe: Path, workdir: Path | None = None) -> Path:
    """Beside the recipe, or in the work folder if nothing can be written there."""
    folder = workdir if workdir and not os.access(recipe.parent, os.W_OK) else recipe.parent
    return folder / "outfold-ledger.jsonl"


def read(path: Path) -> list[Record]:
    records = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            records += [Record.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            raise OutfoldError(f"{path}, line {number}: damaged; correct or remove it") from error
    return records


def holds(path: Path, submission: Path) -> bool:
    """Whether the ledger has a record of this file's content."""
    return sha256(submission) in {entry.sha256 for entry in read(path)}


def record(job: Job, file_name: str, checksum: str) -> None:
    board, recipe = job.board(), job.options.recipe
    score, low, high = board.expected
    entry = Record(
        time=datetime.now().astimezone().isoformat(timespec="seconds"),
        file=file_name,
        sha256=checksum,
        recipe=recipe.name,
        recipe_text=job.options.recipe_text,
        overrides=list(job.options.overrides),
        chosen=board.chosen.name,
        metric=board.metric,
        score=score,
        low=low,
        high=high,
    )
    path = path_for(recipe, job.options.workdir)
    with _lock(path):
        _write(path, [*read(path), entry])


def add_leaderboard(path: Path, which: str, score: float) -> None:
    """`which` is a record's number, or a submitted file."""
    with _lock(path):
        records = read(path)
        content = sha256(Path(which)) if Path(which).is_file() else None
        found = [r for n, r in enumerate(records, 1) if which == str(n) or content == r.sha256]
        if not found:
            raise OutfoldError(f"{path}: no record of {which}; give a number from `outfold ledger`")
        for each in found:
            each.leaderboard = score
        _write(path, records)


def table(records: list[Record]) -> str:
    rows = (
        (
            number,
            r.time[:16].replace("T", " "),
            r.file,
            r.chosen,
            f"{figure(r.score)} ± {figure((r.high - r.low) / 2, like=r.score)}",
            "" if r.leaderboard is None else figure(r.leaderboard),
        )
        for number, r in enumerate(records, 1)
    )
    header = ("#", "time", "file", "chosen", "score (95%)", "leaderboard")
    return terminal.table(header, rows, names=[2, 3])


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.stem}.lock"))


def _write(path: Path, records: list[Record]) -> None:
    with replacing(path) as draft:
        draft.write_text("".join(r.model_dump_json() + "\n" for r in records), encoding="utf-8")


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
