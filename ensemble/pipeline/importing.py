"""A recipe's imported models: their plans, and the folds that a job may take from them."""

from collections.abc import Mapping
from dataclasses import replace

from ensemble.pipeline.options import Workspace
from ensemble.pipeline.recipe import Recipe
from oof.arrays import Array
from oof.models.base import ImportContext, Plan
from oof.tables import merging


def plan_imports(
    recipe: Recipe, context: ImportContext, workspace: Workspace
) -> tuple[dict[str, Plan], list[str]]:
    """The plans and the test ids. Where nothing else lists those, the first predictions do."""
    waiting, plans = dict(recipe.imported), {}
    while waiting and not context.test_ids and not recipe.trained:
        name = next(iter(waiting))
        plans[name] = waiting.pop(name).plan(name, context)
        context = replace(context, test_ids=list(plans[name].test_ids))
    with workspace.workers.local() as pool:
        rest = pool.map(lambda name: waiting[name].plan(name, context), waiting)
        return plans | dict(zip(waiting, rest, strict=True)), context.test_ids


def adoptable_folds(
    recipe: Recipe, plans: Mapping[str, Plan], groups: Array | None, rows: Array
) -> Array | None:
    """The folds that the imported tables were made on, if the recipe allows them."""
    wanted = recipe.folds
    if "seed" in wanted.model_fields_set:
        return None
    k = wanted.k if "k" in wanted.model_fields_set or recipe.trained else None
    whole = [plan.folds[rows] for plan in plans.values() if plan.folds[rows].min() >= 0]
    return merging.common_partition(whole, k, None if groups is None else groups[rows])
