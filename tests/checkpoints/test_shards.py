import json
import random
import shutil

import pytest
import torch
from safetensors.torch import save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import one, opened, plan_of, read
from tests.support.folders import visible
from tests.support.requests import random_request

INDEX = "model.safetensors.index.json"
FOUR = {"tensors": [{"name": name, "op": "randn", "shape": [2**18]} for name in "abcd"]}


def merged(folder):
    return {k: v for path in folder.glob("model-*") for k, v in opened(path.read_bytes()).items()}


def inodes(folder):
    return {
        path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("model-*")
    }


@pytest.mark.parametrize("generator", ["torch", "portable"])
def test_shards_hold_what_one_file_would_and_stay_aligned(local, client, tmp_path, generator):
    rng = random.Random(generator)
    for _ in range(25):
        request = random_request(rng, rng=generator, device="cpu")
        tw.make(
            request, tmp_path, using=rng.choice([local, client]), max_shard_size=rng.randint(1, 500)
        )
        assert merged(tmp_path) == opened(read(plan_of(request)))
        assert tw.check(tmp_path, request, exact=True, using=local).ok
        for tensor in (t for path in tmp_path.glob("model-*") for t in tw.load(path).values()):
            assert not len(tensor.data) or tensor.numpy().flags.aligned


def test_the_layout_is_hugging_faces(local, tmp_path):
    tw.make(FOUR, tmp_path / "new/model", using=local, max_shard_size="2.5MiB")
    first, second = (f"model-0000{k}-of-00002.safetensors" for k in (1, 2))
    assert json.loads((tmp_path / "new/model" / INDEX).read_bytes()) == {
        "metadata": {"total_size": 4 * 2**20},
        "weight_map": {"a": first, "b": first, "c": second, "d": second},
    }


def test_a_rerun_keeps_finished_shards_and_the_seed_that_was_drawn(local, tmp_path):
    def interrupt(done, total):
        if done > total * 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tw.make(FOUR, tmp_path, using=local, max_shard_size=2**20, progress=interrupt)
    finished = inodes(tmp_path)
    assert len(finished) == len(visible(tmp_path)) == 2
    (tmp_path / ".tensorwell-killed.partial").write_text("left by kill -9")
    tw.make(FOUR, tmp_path, using=local, max_shard_size=2**20)
    assert finished.items() < inodes(tmp_path).items()
    assert {path.name for path in tmp_path.iterdir()} == {".tensorwell", INDEX, *inodes(tmp_path)}
    assert tw.check(tmp_path, FOUR, exact=True, using=local).ok


def test_a_remake_that_fails_leaves_the_old_checkpoint_and_resumes(local, tmp_path):
    tw.make({**FOUR, "metadata": {"is": "old"}}, tmp_path, using=local, max_shard_size=2**21)
    old, totals = visible(tmp_path), []

    def interrupt(done, total):
        totals.append(total)
        if len({*totals}) == 1 and done > total * 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tw.make(FOUR, tmp_path, using=local, max_shard_size=2**20, progress=interrupt)
    assert visible(tmp_path) == old
    tw.make(FOUR, tmp_path, using=local, max_shard_size=2**20, progress=interrupt)
    assert totals[0] - totals[-1] == 2 * next(tmp_path.glob("model-*")).stat().st_size
    assert {path.name for path in tmp_path.iterdir()} == {".tensorwell", INDEX, *inodes(tmp_path)}
    assert tw.check(tmp_path, FOUR, exact=True, using=local).ok


def test_a_second_make_into_one_folder_is_refused(local, client, tmp_path):
    def intrude(done, total):
        with pytest.raises(BlockingIOError, match="Another command is writing"):
            tw.make(FOUR, tmp_path, using=client, max_shard_size=2**20)

    tw.make(FOUR, tmp_path, using=local, max_shard_size=2**20, progress=intrude)
    assert tw.check(tmp_path, FOUR, exact=True, using=local).ok


def test_shards_leave_the_partial_file_of_a_live_make(local, client, tmp_path):
    def intrude(done, total):
        tw.make(FOUR, tmp_path, using=client, max_shard_size="1GB")

    tw.make(FOUR, tmp_path / "single", using=local, progress=intrude)
    assert tw.check(tmp_path / "single", FOUR, exact=True, using=local).ok


def test_a_cut_shard_and_another_requests_shards_are_made_again(local, tmp_path):
    tw.make({**FOUR, "seed": 1}, tmp_path, using=local, max_shard_size=2**20)
    shard = tmp_path / "model-00002-of-00004.safetensors"
    shard.write_bytes(shard.read_bytes()[:-1])
    for seed, size in ((1, 2**20), (2, 2**20), (2, 2**21)):
        tw.make({**FOUR, "seed": seed}, tmp_path, using=local, max_shard_size=size)
        assert merged(tmp_path) == opened(read(plan_of({**FOUR, "seed": seed})))
    assert len(inodes(tmp_path)) == 2


@pytest.mark.parametrize("name", ["model.safetensors", "model-00001-of-00001.safetensors"])
def test_a_real_checkpoint_is_never_replaced(local, tmp_path, name):
    save_file({"x": torch.ones(1)}, tmp_path / name)
    with pytest.raises(FileExistsError, match="did not write these"):
        tw.make(FOUR, tmp_path, using=local, max_shard_size="1GB")
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_index_of_shards_with_other_names_is_never_replaced(local, tmp_path):
    save_file({"x": torch.ones(1)}, tmp_path / "layers-0.safetensors")
    (tmp_path / INDEX).write_text("theirs")
    with pytest.raises(FileExistsError, match="did not write these"):
        tw.make(FOUR, tmp_path, using=local, max_shard_size="1GB")
    assert (tmp_path / INDEX).read_text() == "theirs"


def test_free_space_is_checked_first(tmp_path):
    spec = one("ones", shape=[shutil.disk_usage(tmp_path).free])
    options = ["-o", tmp_path / "model", "--max-shard-size", "5GB"]
    run = tensorwell("make", "-", *options, spec=spec, TENSORWELL_MAX_GENERATED_BYTES=str(2**60))
    assert (run.returncode, "Not enough disk space" in run.stderr) == (1, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("size", ["0", "five", "5 gigs", "1,5GB", "5GB!", "-1"])
def test_an_unclear_size_is_refused(local, tmp_path, size):
    with pytest.raises(ValueError, match="is not a size"):
        tw.make(FOUR, tmp_path, using=local, max_shard_size=size)
