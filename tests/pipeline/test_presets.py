import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ensemble.tasks.tables.presets import BACKBONES, PRESETS, Facts, plan_models
from oof.models.registry import kinds_for
from oof.settings import closest

SIDES = st.integers(8, 6000)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.sampled_from(PRESETS), st.integers(2, 10**6), SIDES, SIDES, st.booleans())
def test_every_plan_is_valid_and_suits_its_backbones(preset, rows, height, width, gpu):
    models = plan_models(preset, Facts(rows, (height, width), ["age"], gpu))
    strides = {backbone.network: backbone.stride for backbone in BACKBONES.values()}
    for keys in models.values():
        model = closest(kinds_for("binary"), keys).model_validate(keys)
        if "network" in keys:
            assert not any(side % strides[model.network] for side in model.size)
    assert any(keys.get("epochs") for keys in models.values()) == (preset == "best")


@pytest.mark.parametrize(
    ("image", "gpu", "size"),
    [((28, 28), False, 70), ((150, 200), False, [98, 126]), ((900, 900), True, 336)],
)
def test_the_size_follows_the_images_and_the_hardware(image, gpu, size):
    assert plan_models("fast", Facts(1000, image, gpu=gpu))["dino"]["size"] == size


def test_only_a_small_set_of_large_images_gets_a_close_up():
    cases = [(800, 256), (800, 64), (20_000, 256)]
    plans = [plan_models("best", Facts(rows, (side, side), gpu=False)) for rows, side in cases]
    assert ["dino_close_up" in plan for plan in plans] == [True, False, False]
