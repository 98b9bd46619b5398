"""timm's own models, at full size."""

import importlib
import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.hub


@pytest.fixture(scope="module")
def timm(tmp_path_factory):
    """timm needs torchvision, which pins its own torch, and so cannot be a dependency."""
    folder = tmp_path_factory.mktemp("timm")
    install = ["pip", "install", "--no-deps", "--python", sys.executable, "--target", folder]
    wheels = ["timm==1.0.32", "torchvision==0.29.2"]
    subprocess.run([sys.executable, "-m", "uv", *install, *wheels], check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield importlib.import_module("timm")


@pytest.mark.parametrize(
    "model", ["vit_small_patch16_224", "swin_tiny_patch4_window7_224", "convnext_tiny"]
)
def test_a_model_is_a_small_request_with_no_values_in_it(recorded, timm, model):
    specs = [*recorded(lambda: timm.create_model(model)).values()]
    assert not any("data" in spec or "overwrite" in spec for spec in specs)
    assert len(json.dumps(specs)) < 30_000
