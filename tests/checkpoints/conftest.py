import importlib.util
import subprocess
import sys

import pytest
from safetensors.torch import save_file

import tensorwell as tw
from tensorwell_app.local import Local


@pytest.fixture(scope="session")
def local():
    return Local()


@pytest.fixture
def checked(tmp_path):
    def run(actual, expected, **options):
        for name, tensors in (("actual", actual), ("expected", expected)):
            save_file(tensors if isinstance(tensors, dict) else {"x": tensors}, tmp_path / name)
        return tw.check(tmp_path / "actual", tmp_path / "expected", **options)

    return run


@pytest.fixture(scope="session")
def from_wheel(tmp_path_factory):
    """One module of a library that pins another torch, and so cannot be a dependency."""
    folder = tmp_path_factory.mktemp("quantisers")
    install = ["pip", "install", "--no-deps", "--python", sys.executable, "--target", folder]
    wheels = ["autoawq==0.2.7.post3", "auto-gptq==0.7.1"]
    subprocess.run([sys.executable, "-m", "uv", *install, *wheels], check=True)

    def load(path):
        spec = importlib.util.spec_from_file_location("quantiser", folder / path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        return module

    return load
