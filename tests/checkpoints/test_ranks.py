"""The per-rank files of a distributed save are one checkpoint. torch itself writes them here."""

import json
import shutil
import subprocess
import sys

import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import save_file

import tensorwell as tw
from tensorwell._storage import ranks
from tests.support import distributed_save
from tests.support.command import tensorwell

STATE = distributed_save.state()
SHAPES = {name: [*tensor.shape] for name, tensor in STATE.items()}


def of_rank(folder, number):
    return folder / f"shard-{number:05}-model-00001-of-00001.safetensors"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    subprocess.run([sys.executable, distributed_save.__file__, folder], check=True, timeout=120)
    (folder / "whole").mkdir()
    save_file(STATE, folder / "whole/model.safetensors")
    return folder


@pytest.mark.parametrize("block_bytes", [12, 100, 2**23])
@pytest.mark.parametrize("name", ["plain", "numbered"])
def test_the_pieces_join_into_the_tensors_that_were_saved(saved, monkeypatch, name, block_bytes):
    monkeypatch.setattr(ranks, "_BLOCK_BYTES", block_bytes)
    for against in saved / "whole", saved / "whole/model.safetensors":
        report = tw.check(saved / name, against, exact=True)
        assert (report.ok, report.compared) == (True, len(STATE))


def test_inspect_shows_whole_tensors_and_where_their_pieces_are(saved):
    found = json.loads(tensorwell("inspect", saved / "plain", "--json").stdout)
    tensors = {tensor["name"]: tensor for tensor in found["tensors"]}
    assert {name: tensor["shape"] for name, tensor in tensors.items()} == SHAPES
    assert found["size"] == sum(path.stat().st_size for path in saved.glob("plain/*.safetensors"))
    [lower] = [piece for piece in tensors["rows.weight"]["pieces"] if piece["origin"] == [2, 0]]
    data = (saved / "plain" / lower["file"]).read_bytes()[lower["offset"] :]
    assert data.startswith(STATE["rows.weight"][2:].numpy().tobytes())
    assert "7 tensors" in tensorwell("inspect", saved / "plain").stdout


def test_like_gives_the_whole_shapes(saved):
    assert {
        spec["name"]: [*spec["shape"]] for spec in tw.like(saved / "plain")["tensors"]
    } == SHAPES


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_torchs_reader_loads_a_twin(saved, local, tmp_path):
    tw.twin(saved / "numbered", tmp_path, using=local)
    assert tw.check(tmp_path, saved / "numbered").ok
    loaded = {name: torch.zeros_like(tensor) for name, tensor in STATE.items()}
    dcp.load(loaded, storage_reader=dcp.HuggingFaceStorageReader(str(tmp_path)))
    assert loaded["position_ids"].equal(STATE["position_ids"])
    assert loaded["grid.weight"].all()
    assert not loaded["grid.weight"].equal(STATE["grid.weight"])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: of_rank(folder, 2).unlink(), "a rank's file may be missing"),
        (lambda folder: shutil.copy(of_rank(folder, 1), of_rank(folder, 5)), "pieces overlap"),
        (
            lambda folder: save_file({"grid.weight": torch.ones(2)}, of_rank(folder, 5)),
            "differ in dtype or in their number of dimensions",
        ),
        (
            lambda folder: save_file(STATE, of_rank(folder, 5), {"DCP_SHARDING_INFO": "{}"}),
            "does not say where each of its tensors begins",
        ),
    ],
)
def test_a_save_that_is_not_whole_is_refused(saved, tmp_path, spoil, message):
    spoil(folder := shutil.copytree(saved / "plain", tmp_path / "copy"))
    run = tensorwell("inspect", folder)
    assert run.returncode == 1
    assert message in run.stderr
