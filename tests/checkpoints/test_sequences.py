"""Random sequences of make, twin, edit, kill and rerun in one folder."""

import random

import pytest
import torch

from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.folders import visible, write
from tests.support.killing import killed_at

WEIGHTS = {"fc.weight": torch.ones(4, 4)}
SOURCES = {
    "a": {"model.safetensors": WEIGHTS, "config.json": {"a": 1}, "special_tokens_map.json": {}},
    "b": {
        "model-00001-of-00002.safetensors": WEIGHTS,
        "model-00002-of-00002.safetensors": {"fc.bias": torch.ones(4)},
        "model.safetensors.index.json": {
            "weight_map": {
                "fc.weight": "model-00001-of-00002.safetensors",
                "fc.bias": "model-00002-of-00002.safetensors",
            }
        },
        "config.json": {"b": 1},
        "vocab.txt": "b",
    },
    "c": {"model_index.json": {}, "unet/model.safetensors": WEIGHTS, "unet/config.json": {}},
}
USERS_NAMES = ["notes.md", "config.json", "pytorch_model.bin", "model.safetensors"]


def is_weights(path):
    return ".safetensors" in path or path.endswith(".bin")


@pytest.fixture(scope="module")
def commands(server, tmp_path_factory):
    """Each command, and the files that it writes into an empty folder."""
    home = tmp_path_factory.mktemp("commands")
    twins = [("twin", write(home / name, files)) for name, files in SOURCES.items()]
    assert tensorwell(*twins[1], "--specs", "--seed", 2, "-o", home / "specs").returncode == 0
    chosen = [*twins, (*twins[0], "--seed", 1), (*twins[1], "--specs"), ("make", home / "specs")]
    for seed, size in ((1, 32), (2, 32), (2, 64)):
        write(home, {f"{seed}.json": one("randn", shape=[4, 4], seed=seed, split={"sections": 2})})
        chosen.append(("make", home / f"{seed}.json", "--max-shard-size", size))
    written = {}
    for number, command in enumerate((*each, "--server", server.url) for each in chosen):
        assert tensorwell(*command, "-o", home / str(number)).returncode == 0
        written[command] = visible(home / str(number))
    return written


@pytest.mark.parametrize("seed", range(12))
def test_no_users_file_is_lost_and_two_models_never_mix(commands, tmp_path, seed):
    rng, users, command = random.Random(seed), {}, next(iter(commands))
    twins = [files for command, files in commands.items() if "--max-shard-size" not in command]
    for step in range(30):
        action = rng.choices(["run", "rerun", "kill", "edit", "tidy"], [3, 2, 4, 2, 2])[0]
        before, status = visible(tmp_path), None
        if action == "edit":
            path = rng.choice([*sorted(before), *USERS_NAMES])
            users[path] = before.get(path, b"") + b" edit %d" % step
            (tmp_path / path).write_bytes(users[path])
        elif action == "tidy":
            while users:
                (tmp_path / users.popitem()[0]).unlink()
        else:
            command = command if action == "rerun" else rng.choice([*commands])
            if action == "kill":
                status = killed_at(rng.randrange(70), *command, "-o", tmp_path)
            else:
                status = tensorwell(*command, "-o", tmp_path).returncode

        now = visible(tmp_path)
        assert users.items() <= now.items()
        ours = {path: data for path, data in now.items() if path not in users}
        weights = {path: data for path, data in ours.items() if is_weights(path)}
        assert any(weights.items() <= files.items() for files in commands.values())
        assert any(ours.items() - weights.items() <= files.items() for files in twins)
        if status == 1:
            assert (now, bool(users)) == (before, True)
        if status == 0:
            assert not any(map(is_weights, users))
            assert weights == {p: data for p, data in commands[command].items() if is_weights(p)}
            assert ours == commands[command] or "--max-shard-size" in command
            assert not [*tmp_path.rglob(".tensorwell-*")]
