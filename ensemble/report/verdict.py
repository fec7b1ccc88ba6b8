"""The board's outcome in words, for a reader who has not seen a board before."""

from ensemble.report.findings import MetadataGains
from ensemble.selection.board import Board, Entry
from oof.errors import some
from oof.terminal import figure


def expectation(board: Board) -> str:
    score, low, high = map(figure, board.expected)
    better = "higher" if board.greater else "lower"
    return (
        f"On new rows like these, expect {board.metric} of about {score}, and likely from {low} "
        f"to {high} ({better} is better)."
    )


def comparison(board: Board) -> str:
    """Of the chosen candidate with the plain mean."""
    chosen = board.chosen
    plain = "using your one model as it is" if _lone_table(board) else "averaging your models"
    if not chosen.gain:
        return f"That is the same as simply {plain}."
    side = "better" if chosen.gain > 0 else "worse"
    real = chosen.gain_low > 0 or chosen.gain_high < 0
    gap = figure(abs(chosen.gain), like=chosen.score)
    return f"That is {gap} {side} than simply {plain}, {_luck(real)}."


def metadata_verdict(gains: MetadataGains) -> str:
    rise, error = gains.total
    return (
        f"With {some(gains.columns)}, the held-out loss of {gains.learner} "
        f"{'falls' if rise > 0 else 'rises'} from {figure(gains.loss + rise)} to "
        f"{figure(gains.loss)}, {_luck(abs(rise) > 2 * error)}."
    )


def distinct_entries(board: Board) -> list[Entry]:
    """Without the averages of a lone table, which only repeat it."""
    lone = _lone_table(board)
    repeats = (e for e in board.entries if lone and figure(e.score) == figure(lone.score))
    hidden = {entry.name for entry in repeats if entry is not lone and not entry.chosen}
    return [entry for entry in board.entries if entry.name not in hidden]


def _lone_table(board: Board) -> Entry | None:
    tables = [entry for entry in board.entries if entry.status]
    return tables[0] if len(tables) == 1 else None


def _luck(real: bool) -> str:
    return "which is too much to be luck" if real else "which could be luck"
