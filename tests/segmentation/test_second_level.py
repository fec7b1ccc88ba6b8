from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ensemble.tasks.segmentation.blend import error_products, fit_weights
from ensemble.tasks.segmentation.decisions import (
    THRESHOLDS,
    MaskDecision,
    grid_scores,
    mask_rules,
    profile,
    search,
)
from ensemble.tasks.segmentation.stack import MaskSources, all_error_products, cross_fit_masks
from oof.data.masks import Masks
from oof.data.run_length import encode
from oof.learners import LEARNERS
from oof.metrics.masks import MASK_METRICS
from oof.tables.masks import mean_masks, read_masks, write_masks

SALT = MASK_METRICS["salt_iou"]
SEEDS = st.integers(0, 10**6)


def simulate(seed, count=12, noise=70):
    """True masks of mixed sizes, some empty, and noisy levels for each."""
    rng = np.random.default_rng(seed)
    true = [rng.random(rng.integers(1, 7, 2)) < rng.choice([0, 0.6]) for _ in range(count)]
    noisy = (60 + 130 * mask + rng.normal(0, noise, mask.shape) for mask in true)
    return true, [np.clip(levels, 0, 255).astype(np.uint8) for levels in noisy]


def profiled(true, levels):
    return np.array([mask.sum() for mask in true]), np.stack(list(map(profile, levels, true)))


def slow_score(metric, true, levels, threshold, area):
    counts = []
    for mask, each in zip(true, levels, strict=True):
        on = each / 255 > threshold
        on &= on.sum() >= area
        counts.append((mask.sum(), on.sum(), (on & mask).sum()))
    return metric(np.array(counts)[:, 0], np.array(counts)[:, 1:])


@given(SEEDS, st.sampled_from(list(MASK_METRICS.values())))
def test_the_search_matches_scoring_every_image_again(seed, metric):
    true, levels = simulate(seed)
    thresholds, areas = np.array([0.5, 0.4, 0.6, 0.2, 0.93]), np.array([0, 1, 2, 5, 11])
    slow = np.array([slow_score(metric, true, levels, t, a) for a, t in product(areas, thresholds)])
    assert np.allclose(
        grid_scores(metric, *profiled(true, levels), thresholds, areas).ravel(), slow
    )
    found = search(metric, *profiled(true, levels), thresholds, areas)
    assert (found.area, found.threshold) == list(product(areas, thresholds))[slow.round(9).argmax()]


@given(SEEDS, st.sampled_from(list(THRESHOLDS)), st.integers(0, 9), st.sampled_from([0, 0.35]))
def test_profiles_score_the_mask_that_is_submitted(seed, threshold, area, presence):
    true, levels = simulate(seed)
    profiles = profiled(true, levels)[1]
    profiles["presence"] = np.resize([0.1, 0.35, 0.9], len(true))
    decision = MaskDecision(threshold=threshold, area=area, presence=presence)
    made = map(decision.mask, levels, profiles["presence"])
    counts = [[on.sum(), (on & mask).sum()] for on, mask in zip(made, true, strict=True)]
    assert decision(profiles).tolist() == counts


def test_nothing_is_tuned_when_nothing_is_gained():
    true = simulate(0, 40)[0]
    y, profiles = profiled(true, [mask * np.uint8(255) for mask in true])
    assert mask_rules(SALT, "joint", None)["joint"](y, profiles, None) == [MaskDecision()]


def test_a_folds_decision_is_fitted_without_it():
    true, levels = simulate(0, 90)
    folds, rule = np.arange(90) % 3, mask_rules(SALT, "joint", None)["joint"]
    blanked = [mask & (fold != 1) for mask, fold in zip(true, folds, strict=True)]
    before, after = (rule(*profiled(masks, levels), folds) for masks in (true, blanked))
    assert before[2] == after[2]
    assert before != after


def test_weights_minimise_the_error_of_the_mean(monkeypatch):
    monkeypatch.setattr("ensemble.tasks.segmentation.blend.RIDGE", 1e-9)
    rng = np.random.default_rng(0)
    true = rng.random((30, 30)) < 0.5
    masks = [np.clip(255 * true + rng.normal(0, n, true.shape), 0, 255) for n in (90, 140)]
    masks = np.array([*masks, 255 * ~true]).astype(np.uint8)
    grid = [np.array([a, b, 100 - a - b]) / 100 for a in range(101) for b in range(101 - a)]
    slow = min(grid, key=lambda w: np.square(np.tensordot(w, masks, 1) / 255 - true).sum())
    assert fit_weights(error_products(list(masks), true)[None]) == pytest.approx(slow, abs=0.01)


def cross_fitted(true, models, metadata):
    sizes, areas = np.array([m.shape for m in true]), np.array([m.sum() for m in true])
    masks = Masks(list(map(encode, true)), sizes, areas)
    sources = MaskSources(["a", "b"], 2, lambda: zip(*models, strict=True), metadata)
    products, folds = all_error_products(sources, masks), np.arange(len(true)) % 3
    with ThreadPoolExecutor(1) as pool:
        learners = {"lightgbm": LEARNERS["lightgbm"]()}
        return cross_fit_masks(sources, masks, products, folds, learners, pool)[1]


def test_a_folds_own_masks_reach_neither_its_blend_nor_its_stacker():
    true, first = simulate(0, 150)
    second = [
        np.roll(levels, 1) // 2 + mask * np.uint8(90)
        for levels, mask in zip(first, true, strict=True)
    ]
    models, metadata = (first, second), np.zeros((150, 0))
    changed = [~mask if row % 3 == 0 else mask for row, mask in enumerate(true)]
    before, after = (cross_fitted(masks, models, metadata)["stack"] for masks in (true, changed))
    for field in ("area", "presence"):
        assert np.array_equal(before[field][::3], after[field][::3])
        assert not np.array_equal(before[field][1::3], after[field][1::3])


def test_the_stacker_learns_emptiness_from_metadata():
    deep = np.random.default_rng(0).random(600) < 0.6
    true = [np.full((3, 3), salt) for salt in deep]
    blind = [np.full((3, 3), 200, np.uint8)] * 600
    profiles = cross_fitted(true, (blind, blind), deep[:, None] * 1.0)
    rule = mask_rules(SALT, "half", None)["half"]
    scores = {name: SALT(9 * deep, rule(9 * deep, p, None)[0](p)) for name, p in profiles.items()}
    assert scores["stack"] == 1
    assert scores["blend"] == pytest.approx(deep.mean())


def test_masks_of_mixed_sizes_come_back_from_disk(tmp_path):
    first, second = simulate(1)[1], simulate(1, noise=5)[1]
    sizes = np.array([mask.shape for mask in first])
    write_masks(tmp_path / "a", (np.asfortranarray(mask) for mask in first), sizes)
    write_masks(tmp_path / "b", second, sizes)
    for row, mask in zip([7, 2], read_masks(tmp_path / "a", [7, 2]), strict=True):
        assert np.array_equal(mask, first[row])
    for mean, a, b in zip(mean_masks([tmp_path / "a", tmp_path / "b"]), first, second, strict=True):
        assert np.abs(mean - (a / 2 + b / 2)).max() <= 0.5
    assert np.load(tmp_path / "a/levels.npy").size == sizes.prod(axis=1).sum()
