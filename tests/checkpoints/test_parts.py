"""Parts give one run's bytes, on a disk and in a bucket, and never a mixture that looks whole."""

import itertools
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import one
from tests.support.folders import everything, shown, write
from tests.support.hub import COMMIT, Hub, serving
from tests.support.killing import killed_at
from tests.support.models import assert_speaks, language_model, loaded
from tests.support.server import ROOT, environment

INDEX, CLAIM = "model.safetensors.index.json", ".tensorwell/claim/outputs.json"
SPEC = {"seed": 0, **one("randn", shape=[5, 16], split={"sections": 5})}
LARGE = {"seed": 0, **one("rand", shape=[2, 2**20], split={"sections": 2})}
SHARDS = [f"model-{number:05}-of-00005.safetensors" for number in range(1, 6)]


class DiskFolder:
    """Has the methods of a bucket's folder."""

    def __init__(self, path):
        self.path = path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def put(self, files):
        self.path.mkdir(exist_ok=True)
        for path, data in files.items():
            (self.path / path).write_bytes(data)

    def remove(self, path):
        (self.path / path).unlink()

    def files(self):
        return everything(self.path)


@pytest.fixture(params=["disk", "bucket"])
def out(request, tmp_path):
    is_bucket = request.param == "bucket"
    return request.getfixturevalue("bucket") if is_bucket else DiskFolder(tmp_path / "out")


@pytest.fixture
def make(client, out):
    def make(part, spec=SPEC, **options):
        tw.make(spec, out, using=client, max_shard_size=64, part=part, **options)

    return make


@pytest.fixture(scope="module")
def one_run(client, tmp_path_factory):
    tw.make(SPEC, folder := tmp_path_factory.mktemp("whole"), using=client, max_shard_size=64)
    return everything(folder)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    language_model().save_pretrained(folder := tmp_path_factory.mktemp("llama"))
    return folder


@pytest.mark.parametrize("order", [*itertools.permutations(range(3)), (1, 1, 0, 1, 2)])
def test_parts_in_any_order_give_one_runs_bytes_and_only_then_an_index(make, out, one_run, order):
    expected = set()
    for number in order:
        assert shown(out.files()).keys() == expected
        make((number, 3))
        expected.update(SHARDS[number::3])
    assert out.files() == one_run
    make("1/3")
    assert out.files() == one_run


def test_the_shards_hold_torchs_numbers(make, out):
    for number in range(7):  # The last two have no file.
        make((number, 7))
    tensors = [load(data) for path, data in sorted(out.files().items()) if path in SHARDS]
    expected = torch.randn(5, 16, generator=torch.Generator().manual_seed(0))
    assert torch.equal(torch.cat([each for shard in tensors for each in shard.values()]), expected)


def test_parts_at_once_and_twice_agree(make, out, one_run):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(make, [(number % 4, 4) for number in range(8)]))
    assert out.files() == one_run


def test_of_two_requests_at_once_only_one_writes(make, out):
    def refused(job):
        try:
            make((job[1], 4), {**SPEC, "seed": job[0]})
        except FileExistsError:
            return True
        return False

    with ThreadPoolExecutor(8) as pool:
        jobs = [(seed, number) for number in range(4) for seed in range(2)]
        winners = [
            seed for (seed, _), lost in zip(jobs, pool.map(refused, jobs), strict=True) if not lost
        ]
    assert winners in ([0] * 4, [1] * 4)
    assert tw.check(out, {**SPEC, "seed": winners[0]}, exact=True).ok


@pytest.mark.parametrize("part", ["1/2", None])
@pytest.mark.parametrize("first", ["0/2", "6/7"])
def test_another_request_is_refused_while_a_job_is_unfinished(make, out, first, part):
    make(first)
    before = out.files()
    with pytest.raises(FileExistsError, match="claimed by an unfinished run of another request"):
        make(part, {**SPEC, "seed": 1})
    assert out.files() == before


def test_only_a_whole_run_with_force_takes_a_claim_over(make, out, one_run):
    make("0/2", {**SPEC, "seed": 1})
    with pytest.raises(FileExistsError, match="claimed"):
        make("0/2", force=True)
    make(None, force=True)
    assert out.files() == one_run


def test_a_whole_run_or_another_count_of_parts_finishes_a_job(make, out, one_run):
    for parts in (["0/2", None], ["1/2", "0/4", "2/4"]):
        for path in out.files():
            out.remove(path)
        for part in parts:
            make(part)
        assert out.files() == one_run


def test_a_later_releases_claim_is_another_requests(make, out):
    make("0/2")
    out.put({CLAIM: out.files()[CLAIM].replace(b'"version":1', b'"version":2')})
    with pytest.raises(FileExistsError, match="claimed"):
        make("1/2")


@pytest.mark.parametrize("force", [False, True])
@pytest.mark.parametrize("part", ["0/2", "6/7"])
def test_a_part_never_removes_an_earlier_model(make, out, part, force):
    make(None, {**SPEC, "seed": 1})
    before = out.files()
    with pytest.raises(FileExistsError, match=f"a part removes nothing: .*{SHARDS[1]}"):
        make(part, force=force)
    assert out.files() == before


@pytest.mark.parametrize("name", [SHARDS[0], SHARDS[1], "pytorch_model.bin"])
def test_someone_elses_file_is_refused_until_forced(make, out, one_run, name):
    out.put({name: b"mine"})
    with pytest.raises(FileExistsError, match=name):
        make("0/2")
    assert out.files() == {name: b"mine"}
    make("0/2", force=True)
    assert INDEX not in out.files()
    make("1/2", force=True)
    assert out.files() == {name: b"mine"} | one_run


def test_not_even_force_writes_shards_under_someone_elses_index(make, out):
    out.put({INDEX: b"{}"})
    with pytest.raises(FileExistsError, match="a part removes nothing"):
        make("0/2", force=True)


def test_a_file_that_appears_during_the_work_is_kept(make, out):
    with pytest.raises(FileExistsError, match=SHARDS[0]):
        make("0/5", progress=lambda *_: out.put({SHARDS[0]: b"mine"}))
    assert shown(out.files()) == {SHARDS[0]: b"mine"}


def test_no_index_appears_over_a_shard_that_was_edited(make, out):
    make("0/2")
    out.put({SHARDS[0]: out.files()[SHARDS[0]][:-4] + bytes(4)})
    with pytest.raises(FileExistsError, match=SHARDS[0]):
        make("1/2")
    assert INDEX not in out.files()


def with_one_weight_changed(data):
    """The byte lies between two of a record's samples."""
    return data[:20_000] + bytes([data[20_000] ^ 1]) + data[20_001:]


@pytest.mark.parametrize(
    ("part", "seed", "shard_size"),
    [(None, 0, "4MiB"), ("1/2", 0, "4MiB"), (None, 1, "4MiB"), (None, 0, "8MiB")],
    ids=["kept", "kept by a part", "replaced", "removed"],
)
def test_one_changed_weight_in_a_large_shard_is_an_edit(client, out, part, seed, shard_size):
    tw.make(LARGE, out, using=client, max_shard_size="4MiB")
    name = "model-00002-of-00002.safetensors"
    out.put({name: with_one_weight_changed(out.files()[name])})
    before, spec = out.files(), {**LARGE, "seed": seed}
    with pytest.raises(FileExistsError, match=f"changed since: '{name}'"):
        tw.make(spec, out, using=client, max_shard_size=shard_size, part=part)
    assert out.files() == before
    tw.make(LARGE, out, using=client, max_shard_size="4MiB", part=part, force=True)
    assert tw.check(out, LARGE, exact=True).ok


def test_one_changed_weight_in_a_file_beside_a_config_is_an_edit(client, out):
    out.put({"config.json": b"{}"})
    tw.make(LARGE, path := f"{out}/w.safetensors", using=client)
    out.put({"w.safetensors": with_one_weight_changed(out.files()["w.safetensors"])})
    before = out.files()
    with pytest.raises(FileExistsError, match="a model's weights"):
        tw.make(LARGE, path, using=client)
    assert out.files() == before


def test_a_record_with_no_checksum_still_knows_its_file(client, out):
    tw.make(LARGE, out, using=client, max_shard_size="4MiB")
    records = {path: data for path, data in out.files().items() if path.startswith(".")}
    out.put({path: re.sub(rb'"checksum":"\w+",', b"", data) for path, data in records.items()})
    assert not any(b"checksum" in out.files()[path] for path in records)
    tw.make(other := {**LARGE, "seed": 1}, out, using=client, max_shard_size="4MiB")
    assert tw.check(out, other, exact=True).ok


def test_a_shard_that_was_cut_off_is_made_again_before_the_index(make, out, one_run):
    make("0/2")
    out.put({SHARDS[0]: out.files()[SHARDS[0]][:-4]})
    make("1/2")
    assert INDEX not in out.files()
    make("0/2")
    assert out.files() == one_run


def test_a_part_makes_only_its_own_bytes(client, out):
    class Counting:
        plan, spans = staticmethod(client.plan), []

        def read(self, plan, start=0, stop=None):
            self.spans.append(range(start, stop or plan.size))
            return client.read(plan, start, stop)

    pieces = client.plan(SPEC).tensors
    for number in (0, 1, 1):
        tw.make(SPEC, out, using=Counting(), max_shard_size=64, part=(number, 2))
    data = [(span.start, len(span)) for span in Counting.spans if span.start]
    assert data == [(pieces[k].offset, 64) for k in (0, 2, 4, 1, 3)]


def test_a_part_that_is_killed_at_any_step_is_finished_by_a_rerun(server, one_run, tmp_path):
    write(tmp_path, {"spec.json": SPEC})
    for step in itertools.count():
        out = tmp_path / str(step)
        command = ["make", tmp_path / "spec.json", "-o", out, "--max-shard-size", "64"]
        command += ["--server", server.url, "--part"]
        statuses = {killed_at(step, *command, part) for part in ("0/2", "1/2")}
        assert not (out / INDEX).exists() or shown(everything(out)) == shown(one_run)
        for part in ("0/2", "1/2"):
            assert tensorwell(*command, part).returncode == 0
        assert everything(out) == one_run
        if statuses == {0}:
            break
        assert statuses <= {0, -signal.SIGKILL}
    assert step > 10


def test_a_part_and_a_whole_run_never_write_to_a_disk_together(client, tmp_path):
    def run(part, progress=None):
        tw.make(
            SPEC, tmp_path / "out", using=client, max_shard_size=64, part=part, progress=progress
        )

    for outer, inner in (("0/2", None), (None, "0/2")):
        with pytest.raises(BlockingIOError, match="Another command is writing here"):
            run(outer, lambda *_, inner=inner: run(inner))


def test_a_twin_in_parts_is_one_runs_and_its_loader_opens_it(llama, out, tmp_path):
    command = ["twin", llama, "--max-shard-size", "500KB", "-o"]
    assert tensorwell(*command, tmp_path / "whole").returncode == 0
    for number in (2, 1):
        run = tensorwell(*command, out, "--part", f"{number}/3")
        assert (run.returncode, "proof: left to part 0" in run.stderr) == (0, True), run.stderr
        assert f"wrote part {number}/3 of" in run.stderr
        assert all(
            re.fullmatch(r"model-\d+-of-\d+\.safetensors", path) for path in shown(out.files())
        )
    assert "left to" not in tensorwell(*command, out, "--part", "0/3").stderr
    assert out.files() == everything(tmp_path / "whole")
    assert_speaks(loaded(tmp_path / "whole"))
    tw.twin(llama, tmp_path / "uncut")
    assert tw.check(out, tmp_path / "uncut", exact=True).ok


def test_a_twin_that_fails_its_proof_gets_no_index(llama, out):
    command = ["twin", llama, "--max-shard-size", "500KB", "--set", "rms_norm_eps=-1e9", "-o", out]
    statuses = [tensorwell(*command, "--part", part).returncode for part in ("1/2", "0/2", "1/2")]
    assert statuses == [0, 1, 0]
    assert not {INDEX, "config.json"} & out.files().keys()


def test_weights_whose_loader_reads_no_index_are_not_cut(tmp_path):
    weights = {f"{name}.lora_A.weight": torch.ones(4, 4) for name in "ab"}
    source = write(tmp_path / "source", {"adapter_model.safetensors": weights})
    run = tensorwell("twin", source, "-o", tmp_path / "out", "--max-shard-size", "64")
    assert "its loader may not read shards" in run.stderr
    assert shown(everything(tmp_path / "out")).keys() == {"adapter_model.safetensors"}


def test_a_folder_of_specs_is_made_in_parts(llama, out, tmp_path):
    tw.twin(llama, specs := tmp_path / "specs", specs=True, max_shard_size="1MB", unchecked=True)
    assert tensorwell("make", specs, "-o", tmp_path / "whole").returncode == 0
    for part in ("1/2", "0/2"):
        assert tensorwell("make", specs, "-o", out, "--part", part).returncode == 0
    assert out.files() == everything(tmp_path / "whole")


def test_a_part_of_a_source_that_has_changed_is_told_the_first_commit(tmp_path, monkeypatch):
    files = {f"{name}/model.safetensors": {"fc.weight": torch.ones(4, 4)} for name in "ab"}
    with serving(Hub(write(tmp_path / "source", files | {"config.json": {"a": 1}}))) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        tw.twin("hf://o/m", tmp_path / "out", part="0/2")
    write(hub.folder, {"config.json": {"a": 2}})
    with pytest.raises(FileExistsError, match=f"at commit {COMMIT}"):
        tw.twin(hub.folder, tmp_path / "out", part="1/2")


def test_the_slurm_script_writes_its_part(tmp_path):
    script = re.search(r"```bash\n(.*?)```", (ROOT / "docs/parts.md").read_text(), re.DOTALL)[1]
    source = write(tmp_path / "in", {f"{n}/model.safetensors": {"w": torch.ones(2)} for n in "ab"})
    settings = {"SOURCE": source, "DESTINATION": tmp_path / "out", "SLURM_ARRAY_TASK_ID": "1"}
    env = environment(PATH=str(Path(sys.executable).parent), **settings)
    subprocess.run(["/bin/bash", "-c", script], env=env, check=True)
    assert shown(everything(tmp_path / "out")).keys() == {"b/model.safetensors"}


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        (
            one("rand", shape=[4]),
            ["--max-shard-size", "1GB", "--part", "0/2"],
            "give the request one",
        ),
        (SPEC, ["--part", "0/2"], "needs --max-shard-size"),
        *(
            (SPEC, ["--max-shard-size", "1GB", f"--part={part}"], "I counts from 0 to N - 1")
            for part in ("2/2", "0/0", "-1/2", "1", "/4", "", "$(INDEX)/4")
        ),
    ],
)
def test_a_part_that_cannot_be_made_is_refused(tmp_path, spec, options, cause):
    run = tensorwell("make", "-", "-o", tmp_path / "out", *options, spec=spec)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
    assert not (tmp_path / "out").exists()
