import ast
import json
import os
import threading
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from safetensors.numpy import save_file

from tests.competition import Competition

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def one_parse_at_a_time():
    """Hypothesis's garbage-collection hook lets threads switch inside `ast.parse`, which reads
    each npy header, and some releases of Python 3.11 then raise a SystemError."""
    lock, parse = threading.RLock(), ast.parse

    def locked(*arguments, **keywords):
        with lock:
            return parse(*arguments, **keywords)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ast, "parse", locked)
        yield


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("OUTFOLD_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("OUTFOLD_DATA does not name the folder of real data")
    return Path(folder).resolve()


@pytest.fixture
def competition(tmp_path):
    return Competition(tmp_path)


@pytest.fixture(scope="session")
def local_weights(tmp_path_factory):
    """A random ResNet-18, saved as timm would save it."""
    from oof.models.networks.keras_engine.pretrained import TIMM_NAMES
    from oof.models.networks.keras_engine.resnet import resnet18

    file = tmp_path_factory.mktemp("weights") / "model.safetensors"
    tensors = {
        f"{layer.name.replace('-', '.')}.{TIMM_NAMES[variable.name]}": np.ascontiguousarray(
            variable.numpy().transpose(3, 2, 0, 1) if variable.ndim == 4 else variable.numpy()
        )
        for layer in resnet18((32, 32, 3)).layers
        for variable in layer.weights
    }
    save_file(tensors | {"fc.bias": np.zeros(1000, np.float32)}, file)
    config = {"pretrained_cfg": {"mean": [0.1, 0.2, 0.3], "std": [0.4, 0.5, 0.6]}}
    file.with_name("config.json").write_text(json.dumps(config))
    return file
