"""A command replaces or deletes only what Tensorwell wrote and nobody has changed since."""

import asyncio
import json
import shutil
import signal
import subprocess

import pytest
import torch

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.folders import visible, write
from tests.support.killing import killed_at
from tests.support.models import loaded
from tests.support.server import COMMAND

MODEL, INDEX = "model.safetensors", "model.safetensors.index.json"
WEIGHTS = {"fc.weight": torch.ones(4, 4)}
SPEC = {"seed": 0, **one("randn", shape=[4, 4], split={"sections": 2})}


@pytest.fixture
def source(tmp_path):
    files = {MODEL: WEIGHTS, "config.json": {"a": 1}, "special_tokens_map.json": {"eos": "a"}}
    return write(tmp_path / "source", files)


@pytest.fixture
def other(tmp_path):
    return write(tmp_path / "other", {f"unet/{MODEL}": WEIGHTS, "config.json": {"b": 2}})


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture(params=["twin", "shards", "specs"])
def write_model(request, source, out, tmp_path):
    """Runs one of the commands that write a folder."""
    tw.twin(source, tmp_path / "specs", specs=True)
    command = {
        "twin": ["twin", source],
        "shards": ["make", "-", "--max-shard-size", "32"],
        "specs": ["make", tmp_path / "specs"],
    }[request.param]
    return lambda *options: tensorwell(*command, "-o", out, *options, spec=SPEC)


@pytest.mark.parametrize(
    "name",
    [
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
        "consolidated.safetensors",
        "consolidated.00.pth",
        "model.GGUF",
        "tf_model.h5",
    ],
)
def test_a_folder_with_other_weights_is_refused_until_forced(write_model, out, name):
    before = visible(write(out, {name: WEIGHTS}))
    run = write_model()
    assert (run.returncode, repr(name) in run.stderr) == (1, True)
    assert [path.name for path in out.iterdir()] == [name]
    run = write_model("--force")
    assert (run.returncode, f"still holds {name!r}" in run.stderr) == (0, True)
    assert before.items() < visible(out).items()


def test_a_real_models_subfolders_count_as_its_weights(write_model, out):
    write(out, {"model_index.json": {}, f"vae/{MODEL}": WEIGHTS})
    assert f"vae/{MODEL}" in write_model().stderr


def test_a_second_twin_leaves_nothing_of_the_first_even_in_a_copy(source, other, out, tmp_path):
    for first, second in ((source, other), (other, source)):
        shutil.rmtree(out, ignore_errors=True)
        tw.twin(first, tmp_path / "first")
        shutil.copytree(tmp_path / "first", out, copy_function=shutil.copyfile)
        write(out, {"notes.md": "mine"})
        tw.twin(second, out)
        assert visible(out).keys() == {"notes.md", *visible(second)}
        assert len([*out.glob(".tensorwell/*")]) == len(visible(second))


@pytest.mark.hub
def test_a_second_published_twin_gets_its_own_end_token(out):
    from transformers import AutoTokenizer

    for repository in ("HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"):
        tw.twin(f"hf://{repository}", out, layers=1)
    assert AutoTokenizer.from_pretrained(out).eos_token_id == loaded(out).config.eos_token_id


@pytest.mark.parametrize("again", ["the same", "another"])
@pytest.mark.parametrize("name", ["config.json", "special_tokens_map.json", f"{MODEL}.spec.json"])
def test_an_edit_is_kept(source, other, out, name, again):
    tw.twin(source, out, specs=True)
    (out / name).write_text((out / name).read_text().replace("a", "e", 1))
    before = visible(out)
    with pytest.raises(FileExistsError, match=name):
        tw.twin(source if again == "the same" else other, out, specs=True)
    assert visible(out) == before


def test_weights_that_were_changed_in_place_are_kept(source, out):
    tw.twin(source, out)
    (out / MODEL).write_bytes(tuned := (out / MODEL).read_bytes()[:-4] + bytes(4))
    with pytest.raises(FileExistsError, match=MODEL):
        tw.twin(source, out, seed=1)
    assert (out / MODEL).read_bytes() == tuned


def test_force_replaces_what_is_in_the_way_and_deletes_nothing_else(source, other, out):
    tw.twin(source, out)
    write(out, {"config.json": "mine", "special_tokens_map.json": "mine"})
    tw.twin(other, out, force=True)
    assert visible(out).keys() == {"special_tokens_map.json", *visible(other)}
    assert visible(out)["config.json"] == visible(other)["config.json"]


def test_a_file_with_the_right_bytes_is_not_in_the_way_and_stays_its_owners(source, other, out):
    out.mkdir()
    shutil.copy(source / "special_tokens_map.json", out)
    for model in (source, other):
        tw.twin(model, out)
    assert (out / "special_tokens_map.json").exists()


def test_a_file_that_appears_during_the_work_is_kept(source, out):
    with pytest.raises(FileExistsError, match=r"config\.json"):
        tw.twin(source, out, progress=lambda *_: write(out, {"config.json": "mine"}))
    assert visible(out) == {"config.json": b"mine"}


def test_an_edited_spec_with_the_same_header_is_made_again(source, out, tmp_path):
    tw.twin(source, specs := tmp_path / "specs", specs=True)
    assert tensorwell("make", specs, "-o", out).returncode == 0
    spec = json.loads((specs / f"{MODEL}.spec.json").read_text())
    spec["tensors"][0]["std"] = 0
    write(specs, {f"{MODEL}.spec.json": spec})
    assert tensorwell("make", specs, "-o", out).returncode == 0
    assert not tw.load(out / MODEL)["fc.weight"].numpy().any()


def test_shards_replace_a_twins_weights_but_not_its_config_or_their_own_spec(source, out):
    tw.twin(source, out, specs=True)
    tw.make(out / f"{MODEL}.spec.json", out, max_shard_size="1GB")
    assert f"{MODEL}.spec.json" in visible(out)
    tw.make(SPEC, out, max_shard_size="1GB")
    assert visible(out).keys() == {
        *("config.json", "special_tokens_map.json", INDEX, "model-00001-of-00001.safetensors")
    }


def test_a_folders_specs_are_made_in_place_but_not_into_a_subfolder(source, out):
    tw.twin(source, out, specs=True)
    assert "inside the source" in tensorwell("make", out, "-o", out / "made").stderr
    before = visible(out)
    assert tensorwell("make", out, "-o", out).returncode == 0
    assert visible(out).keys() == {MODEL, *before}


@pytest.mark.parametrize("path", ["../victim", "link/victim"])
def test_a_record_or_a_stage_cannot_lead_out_of_its_folder(source, out, tmp_path, path):
    tw.twin(source, out)
    shutil.copy(out / "config.json", tmp_path / "victim")
    for name in ("link", ".tensorwell-unfinished"):
        (out / name).symlink_to(tmp_path)
    [record] = [p for p in out.glob(".tensorwell/*") if '"config.json"' in p.read_text()]
    write(out, {".tensorwell/forged.json": {**json.loads(record.read_text()), "path": path}})
    tw.twin(source, out, seed=1)
    assert (tmp_path / "victim").exists()


def test_a_later_releases_record_is_left_alone_and_claims_nothing(source, other, out):
    tw.twin(source, out)
    for record in out.glob(".tensorwell/*"):
        record.write_text(record.read_text().replace('"version":1', '"version":2'))
    with pytest.raises(FileExistsError, match=r"config\.json"):
        tw.twin(other, out)


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize("output", ["t", "./t", "link"])
def test_make_never_replaces_its_input(tmp_path, output, force):
    write(tmp_path, {"t": SPEC, "t.json": SPEC})
    (tmp_path / "link").symlink_to("t")
    before = visible(tmp_path)
    for arguments in (["t", "-o", output], ["t.json", "-o", "t.json"]):
        run = tensorwell("make", *arguments, *force, cwd=tmp_path)
        assert (run.returncode, "This is the input" in run.stderr) == (1, True)
    assert visible(tmp_path) == before


def test_nor_the_file_on_its_standard_input(tmp_path):
    with (write(tmp_path, {"t": SPEC}) / "t").open() as spec:
        run = subprocess.run([*COMMAND, "make", "-", "-o", spec.name], stdin=spec)
    assert (run.returncode, json.loads((tmp_path / "t").read_text())) == (1, SPEC)


@pytest.mark.parametrize("beside", ["config.json", INDEX])
@pytest.mark.parametrize("way", ["make", "save", "async", "through a link", "as a link"])
def test_one_file_never_replaces_a_real_models_shard(client, server, tmp_path, beside, way):
    shard = (
        write(tmp_path, {"real/w.safetensors": WEIGHTS, f"real/{beside}": {}})
        / "real/w.safetensors"
    )
    if way == "through a link":
        (shard := tmp_path / "link").symlink_to("real/w.safetensors")
    if way == "as a link":
        shard.symlink_to(shard.rename(tmp_path / "blob"))

    async def save(**options):
        async with tw.AsyncClient(server.url) as connected:
            await connected.save(SPEC, shard, **options)

    run = {
        "save": lambda **options: client.save(SPEC, shard, **options),
        "async": lambda **options: asyncio.run(save(**options)),
    }.get(way, lambda **options: tw.make(SPEC, shard, using=client, **options))
    before = visible(tmp_path)
    with pytest.raises(FileExistsError, match="a model's weights"):
        run()
    assert visible(tmp_path) == before
    run(force=True)
    assert tw.check(shard, SPEC).ok


def test_nor_one_of_the_same_size(local, out):
    out.mkdir()
    tw.make(one("ones", shape=[4]), out / MODEL, using=local)
    before = visible(write(out, {"config.json": {}}))
    tw.make(one("ones", shape=[4]), out / MODEL, using=local)
    with pytest.raises(FileExistsError):
        tw.make(one("zeros", shape=[4]), out / MODEL, using=local)
    assert visible(out) == before


def test_one_file_does_not_hide_a_real_model_from_its_loader(local, out):
    write(out, {"config.json": {}, "pytorch_model.bin": "real"})
    with pytest.raises(FileExistsError, match="pytorch_model"):
        tw.make(SPEC, out / MODEL, using=local)
    tw.make(SPEC, out / "inputs.safetensors", using=local)


def test_one_file_replaces_its_own_earlier_self_and_any_loose_file(local, out):
    write(out, {"config.json": {}, "loose/w.safetensors": WEIGHTS})
    for op in ("ones", "zeros"):  # With no seed, nothing in their headers says who made them.
        for path in (out / MODEL, out / "loose/w.safetensors"):
            tw.make(one(op, shape=[4]), path, using=local)
            assert tw.check(path, one(op, shape=[4]), exact=True, using=local).ok


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["make", "-", "-o", "r2://b/x"], "cannot write to r2://"),
        (["make", "-", "-o", "oss://b/x", "--max-shard-size", "1GB"], "cannot write to oss://"),
        (["twin", "source", "-o", "hf://o/m"], "cannot write to hf://"),
        (["inspect", "ftp://127.0.0.1/x"], "cannot read from ftp://"),
        (["make", "-", "-o", "x.npz"], "promises a NumPy archive"),
        (["make", "-", "-o", "x.PT", "--force"], "promises a pickle"),
        (["make", "-", "-o", "pytorch_model.bin"], "promises a pickle"),
    ],
)
def test_a_name_that_promises_something_else_is_refused(source, tmp_path, arguments, cause):
    run = tensorwell(*arguments, spec=SPEC, cwd=tmp_path)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
    assert [*tmp_path.iterdir()] == [source]


def test_a_rerun_removes_a_killed_files_remains_but_not_another_clients(server, out):
    write(out, {"spec.json": SPEC, ".tensorwell-0123456789ab.part": "Rust's, being written"})
    command = ["make", out / "spec.json", "-o", out / "x", "--server", server.url]
    assert killed_at(0, *command) == -signal.SIGKILL
    assert len([*out.iterdir()]) == 3
    assert tensorwell(*command).returncode == 0
    assert {p.name for p in out.iterdir()} == {"spec.json", "x", ".tensorwell-0123456789ab.part"}


def test_a_twin_that_was_killed_keeps_its_finished_weights(server, out, tmp_path):
    source = write(tmp_path / "source", {f"{part}/{MODEL}": WEIGHTS for part in "abc"})
    command, step = ["twin", source, "-o", out, "--server", server.url], 0
    while not (finished := [*out.glob(f".tensorwell-unfinished/*/{MODEL}")]):
        assert killed_at(step := step + 1, *command) == -signal.SIGKILL
    inode = finished[0].stat().st_ino
    assert tensorwell(*command).returncode == 0
    assert (out / finished[0].parent.name / MODEL).stat().st_ino == inode
    assert {path.name for path in out.iterdir()} == {".tensorwell", *"abc"}
