"""The board's outcome in words, for a reader who has not seen a board before."""

from ensemble.selection.board import Board
from oof.terminal import figure


def verdict(board: Board) -> tuple[str, str]:
    """What to submit and what to expect of it; and how it compares with a plain average."""
    chosen, (score, low, high) = board.chosen, board.expected
    better = "higher" if board.greater else "lower"
    advice = (
        f"Submit {chosen.name!r}. On new rows like these, expect {board.metric} ({better} is "
        f"better) of about {figure(score)}, and likely from {figure(low)} to {figure(high)}."
    )
    alone = sum(bool(entry.status) for entry in board.entries) == 1
    plain = "using your one model as it is" if alone else "simply averaging your models"
    gap = figure(abs(chosen.gain), like=score)
    if chosen.name == "mean" or not chosen.gain:
        comparison = f"That is the same as {plain}."
    elif chosen.gain_low > 0:
        comparison = f"That is {gap} better than {plain}, which is too much to be luck."
    elif chosen.gain_high < 0:
        comparison = f"That is {gap} worse than {plain}, which is too much to be luck."
    else:
        side = "better" if chosen.gain > 0 else "worse"
        comparison = f"That is {gap} {side} than {plain}, which could be luck."
    return advice, comparison
