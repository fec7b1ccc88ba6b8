"""LightGBM's and XGBoost's parameters under one spelling, since both ignore unknown keys."""

from collections.abc import Mapping
from typing import Any

from oof.errors import OutfoldError, suggest

XGBOOST_ALIASES = {
    "eta": "learning_rate",
    "lambda": "reg_lambda",
    "alpha": "reg_alpha",
    "min_split_loss": "gamma",
    "seed": "random_state",
    "nthread": "n_jobs",
    "num_round": "n_estimators",
    "num_boost_round": "n_estimators",
}
# Those that its scikit-learn classes pass on without listing them.
XGBOOST_UNLISTED = (
    *("updater", "refresh_leaf", "process_type", "seed_per_iteration", "max_cached_hist_node"),
    *("sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop", "num_class"),
    *("feature_selector", "top_k", "huber_slope", "quantile_alpha", "tweedie_variance_power"),
    "disable_default_eval_metric",
)


def booster_params(library: str, params: Mapping[str, Any], place: str) -> dict[str, Any]:
    """`params` as the library's scikit-learn classes spell them, so that they replace defaults.

    An unknown key, or two for one parameter, is refused. Other libraries' pass unchanged.
    """
    if not params or library not in ("lightgbm", "xgboost"):
        return dict(params)
    names = _lightgbm_names() if library == "lightgbm" else _xgboost_names()
    keys: dict[str, str] = {}
    for key in params:
        if key not in names:
            raise OutfoldError(f"{place}: {library} has no {key!r}; {suggest(key, names)}")
        if (earlier := keys.setdefault(names[key], key)) != key:
            raise OutfoldError(f"{place}: {earlier!r} and {key!r} are one parameter; keep one")
    spelt = {name: params[key] for name, key in keys.items()}
    if library == "lightgbm" and "subsample" in spelt and spelt.get("boosting_type") != "goss":
        spelt.setdefault("subsample_freq", 1)  # without it, LightGBM samples nothing
    return spelt


def _lightgbm_names() -> dict[str, str]:
    import lightgbm

    preferred = [*lightgbm.LGBMModel().get_params(), "verbose"]
    names = dict(zip(preferred, preferred, strict=True))
    for main, aliases in lightgbm.basic._ConfigAliases._get_all_param_aliases().items():
        names |= dict.fromkeys(aliases, next((a for a in aliases if a in preferred), main))
    return names


def _xgboost_names() -> dict[str, str]:
    import xgboost

    listed = [*xgboost.XGBRegressor().get_params(), *XGBOOST_UNLISTED]
    return dict(zip(listed, listed, strict=True)) | XGBOOST_ALIASES
