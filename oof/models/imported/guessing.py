"""What `init` writes into a table's recipe section, so that no run has to guess it again."""

from collections.abc import Sequence

from oof.data.names import locate
from oof.errors import OutfoldError
from oof.models.imported.reader import TableReader
from oof.models.imported.settings import ImportedSettings
from oof.tables.sanity import ColumnOrderError, refuse_other_class
from oof.targets import Truth

LIKELY = 2  # standard errors; a guess that is written down needs less evidence than a stop


def guessed_keys(
    table: ImportedSettings, listed: Truth, id_column: str, sample_ids: Sequence[str] | None = None
) -> dict[str, object]:
    """`values` and `test_values`, and `labels` where the columns are plainly in another order.

    `listed` is in the order of the labels file. What cannot be read is left for a run to refuse.
    """
    reader = TableReader(table, listed, id_column, sample_ids, sample_ids)
    try:
        if (oof := reader.read().oof) and listed.classes:
            y = listed.y[locate(oof.ids, listed.ids)]
            refuse_other_class(oof.source, oof.values, y, listed.classes, LIKELY)
    except ColumnOrderError as error:
        if error.labels and not table.labels:
            ordered = table.model_copy(update={"labels": tuple(error.labels)})
            keys = guessed_keys(ordered, listed, id_column, sample_ids)
            return {"labels": list(error.labels), **keys}
    except OutfoldError:
        pass
    if reader.scale and table.test and not reader.test_scale:
        return {}  # `values` alone would be taken to speak for the test files too
    test_scale = None if reader.test_scale == reader.scale else reader.test_scale
    scales = {"values": reader.scale, "test_values": test_scale}
    return {key: scale for key, scale in scales.items() if scale}
