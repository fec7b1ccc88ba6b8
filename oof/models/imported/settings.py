"""The recipe's keys for a table made elsewhere."""

from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from oof.models.base import ImportedModel
from oof.settings import OneOrMore, RecipePath

Scale: TypeAlias = Literal["probabilities", "logits"]


class ImportedSettings(ImportedModel):
    oof: OneOrMore[RecipePath] = ()
    test: OneOrMore[RecipePath] = ()
    id: str | None = None
    labels: OneOrMore[str] = ()
    columns: OneOrMore[str] = ()
    test_columns: OneOrMore[str] = ()
    values: Scale | None = None
    test_values: Scale | None = None
    order: Literal["train", "fold"] | None = None
    ids: OneOrMore[RecipePath] = ()
    test_ids: OneOrMore[RecipePath] = ()
    array: str | None = None
    test_array: str | None = None
    folds: RecipePath | None = None
    weight: float | None = Field(None, gt=0, lt=1)
    check_oof: bool = True
    check_test: bool = True

    @model_validator(mode="after")
    def _has_a_way_in(self) -> Self:
        if not self.oof and not self.test:
            raise ValueError("name a network, an estimator, a module, or the files oof and test")
        if not self.oof and self.weight is None:
            raise ValueError("without oof predictions no weight can be learnt; add weight = 0.2")
        if self.oof and self.weight is not None:
            raise ValueError("weight is for tables with no oof; this one's weight is learnt")
        return self
