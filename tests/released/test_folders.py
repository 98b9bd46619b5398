"""Shards and twins as cb4ce1b wrote them. Never regenerate them."""

import json
import shutil
from pathlib import Path

import tensorwell as tw
from tests.support.folders import visible
from tests.support.models import loaded

STORED = Path(__file__).with_name("cb4ce1b")


def test_a_rerun_finishes_stored_shards_with_the_seed_that_they_drew(client, tmp_path):
    folder = shutil.copytree(STORED / "shards", tmp_path / "shards")
    *kept, lost = sorted(folder.glob("model-*"))
    inodes = [path.stat().st_ino for path in kept]
    lost.unlink()
    tw.make(
        json.loads((STORED / "shards.json").read_bytes()), folder, using=client, max_shard_size=32
    )
    assert visible(folder) == visible(STORED / "shards")
    assert [path.stat().st_ino for path in kept] == inodes


def test_a_stored_twins_specs_make_its_weights(client, tmp_path):
    for spec in (STORED / "twin-specs").glob("*.spec.json"):
        tw.make(spec.read_bytes(), tmp_path / spec.name.removesuffix(".spec.json"), using=client)
    assert visible(tmp_path) == {
        name: data for name, data in visible(STORED / "twin").items() if name.startswith("model-")
    }


def test_a_stored_twin_opens_and_is_replaced_by_a_new_one(client, tmp_path):
    folder = shutil.copytree(STORED / "twin", tmp_path / "twin")
    assert tw.check(folder, STORED / "source").ok
    tw.twin(STORED / "source", folder, seed=1, using=client)
    assert loaded(folder).config.num_hidden_layers == 2
    assert tw.load(next(folder.glob("model-*"))).metadata["tensorwell.seed"] == "1"


def test_a_stored_folder_of_specs_is_a_checkpoint(client):
    assert tw.check(STORED / "twin-specs", STORED / "twin", exact=True, using=client).ok
