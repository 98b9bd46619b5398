"""Hugging Face's own libraries and command, pointed at the server."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from huggingface_hub import HfApi, HfFileSystem, errors, hf_hub_download
from safetensors.torch import load, load_file
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

import tensorwell as tw
from tests.support.files import one, opened
from tests.support.proxy import cutting
from tests.support.server import environment, eventually, stalled_reader

MIB = 2**20
SPEC = "model.safetensors.spec.json"
SMALL = {"seed": 1, "rng": "portable", **one("randn", shape=[8, 4])}
LARGE = {"seed": 1, "rng": "portable", **one("rand", shape=[4 * MIB])}
LOAD = """
import sys, safetensors.torch, transformers
load = transformers.AutoModelForCausalLM.from_pretrained
model, info = load(sys.argv[1], output_loading_info=True)
assert not any(info.values()), info
safetensors.torch.save_file(model.state_dict(), sys.argv[2])
"""


def made(hub, request):
    return hub.http.post("/v1/tensors", json=request).raise_for_status().content


def run(api, home, *command):
    variables = {"HF_ENDPOINT": api.endpoint, "HF_TOKEN": api.token, "HF_HOME": str(home)}
    program, *arguments = command
    return subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        env=environment(**variables, HF_HUB_CACHE=str(home / "hub"), HF_HUB_OFFLINE="0"),
        capture_output=True,
        text=True,
    )


def test_a_sharded_twin_loads_with_the_weights_of_its_specs(hub, api, repo, tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 100}
    model = LlamaForCausalLM(LlamaConfig(num_hidden_layers=2, num_attention_heads=4, **sizes))
    model.save_pretrained(tmp_path / "source", max_shard_size="40KB")
    tw.twin(tmp_path / "source", repo.folder, specs=True)
    specs = list(repo.folder.glob("*.spec.json"))
    assert len(specs) > 1

    done = run(api, tmp_path, "python", "-c", LOAD, repo.id, tmp_path / "loaded")
    assert done.returncode == 0, done.stderr
    expected = {}
    for spec in specs:
        expected |= load(made(hub, json.loads(spec.read_text())))
    torch.testing.assert_close(load_file(tmp_path / "loaded"), expected, rtol=0, atol=0)


@pytest.mark.hub
def test_a_tiny_twin_of_a_published_model_speaks_through_its_tokenizer(api, repo, tmp_path):
    specs = tw.twin("hf://HuggingFaceTB/SmolLM2-135M-Instruct", repo.folder, tiny=True, specs=True)
    assert specs.proof == "loads and runs in transformers"
    folder = Path(api.snapshot_download(repo.id, cache_dir=tmp_path))
    assert (folder / "model.safetensors").stat().st_size < 16 * MIB
    tokenizer = AutoTokenizer.from_pretrained(folder)
    model, report = LlamaForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    answers = set()
    for text in ("Hello", "Name a colour."):
        chat = [{"role": "user", "content": text}]
        prompt = tokenizer.apply_chat_template(chat, return_tensors="pt", return_dict=True)
        answers.add(tokenizer.decode(model.generate(**prompt, max_new_tokens=16)[0, -16:]))
    assert len(answers) == 2


def test_a_snapshot_holds_made_files_in_place_of_specs_and_the_rest_as_stored(
    hub, api, repo, tmp_path
):
    tensors = [
        {"name": "table", "op": "bytes", "shape": [3], "dtype": "uint8", "data": "AQID"},
        {"name": "tied", "op": "copy", "of": "table"},
    ]
    undrawn = {"metadata": {"format": "pt"}, "tensors": tensors}
    stored = {"config.json": b"{}", "a b/é#1%.txt": b"text", "empty": b"", "a.spec.json": b"["}
    for path, content in {**stored, SPEC: SMALL, f"vae/{SPEC}": undrawn}.items():
        repo.write(path, content)
    folder = Path(api.snapshot_download(repo.id, cache_dir=tmp_path))
    files = {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
    assert opened(files.pop("vae/model.safetensors"))["tied"]["hex"] == "010203"
    assert files == {**stored, "model.safetensors": made(hub, SMALL)}


def test_hf_downloads_and_can_verify_only_stored_files(hub, api, repo, tmp_path):
    repo.write(SPEC, SMALL), repo.write("config.json", b"{}")
    done = run(api, tmp_path, "hf", "download", repo.id, "--local-dir", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/model.safetensors").read_bytes() == made(hub, SMALL)
    done = run(api, tmp_path, "hf", "cache", "verify", repo.id, "--local-dir", tmp_path / "out")
    assert done.returncode != 0
    assert "model.safetensors" in done.stdout + done.stderr
    assert "config.json" not in done.stdout + done.stderr


def test_safetensors_metadata_is_read_by_ranges(api, repo):
    repo.write(SPEC, {**SMALL, "metadata": {"format": "pt"}, **one("randn", shape=[2**18, 2**18])})
    metadata = api.get_safetensors_metadata(repo.id)
    assert metadata.parameter_count == {"F32": 2**36}
    assert metadata.files_metadata["model.safetensors"].metadata["format"] == "pt"


def test_folders_paths_and_refs_are_listed(hub, api, repo):
    repo.write(f"unet/{SPEC}", SMALL), repo.write("unet/deep/a", b"abc"), repo.write("un", b"")
    (repo.folder / "empty").mkdir()

    def listed(*folder, **options):
        return [entry.path for entry in api.list_repo_tree(repo.id, *folder, **options)]

    assert listed() == ["unet", "un"]
    assert listed("unet", expand=True) == ["unet/deep", "unet/model.safetensors"]
    assert listed("unet", recursive=True) == ["unet/deep", "unet/deep/a", "unet/model.safetensors"]
    weights, folder = api.get_paths_info(repo.id, ["unet/model.safetensors", "lost", "unet/deep"])
    assert (weights.size, folder.path) == (len(made(hub, SMALL)), "unet/deep")
    [branch] = api.list_repo_refs(repo.id).branches
    assert (branch.name, branch.target_commit) == ("main", api.model_info(repo.id).sha)
    assert (
        HfFileSystem(endpoint=api.endpoint, token=api.token).cat(f"{repo.id}/unet/deep/a") == b"abc"
    )
    assert api.whoami()["name"] == "tensorwell"
    api.auth_check(repo.id)


@pytest.mark.parametrize("is_stored", [False, True], ids=["made", "stored"])
def test_a_cut_download_resumes(hub, api, repo, tmp_path, is_stored):
    expected = made(hub, LARGE)
    repo.write("model.safetensors", expected) if is_stored else repo.write(SPEC, LARGE)
    route = "/hub/{owner}/{name}/resolve/{revision}/{path}"
    resumes = f'tensorwell_requests_total{{route="{route}",status="206"}}'
    before = hub.metric(resumes)
    with cutting([hub.port], [12 * MIB]) as proxy:
        through = {"endpoint": f"{proxy.url}/hub", "token": api.token, "cache_dir": tmp_path}
        file = Path(hf_hub_download(repo.id, "model.safetensors", **through))
    assert proxy.made == [12 * MIB]
    assert file.read_bytes() == expected
    eventually(lambda: hub.metric(resumes) == before + 1)


def test_a_download_waits_for_a_busy_server(hub, api, repo, tmp_path):
    repo.write(SPEC, LARGE)
    endless = one("ones", shape=[2**30])
    key = f"Authorization: Bearer {api.token}"
    with stalled_reader(hub, endless, key) as first, stalled_reader(hub, endless, key):
        refusals = 'tensorwell_refusals_total{code="busy"}'
        before = hub.metric(refusals)
        download = api.run_as_future(
            api.hf_hub_download, repo.id, "model.safetensors", cache_dir=tmp_path
        )
        eventually(lambda: hub.metric(refusals) > before)
        first.close()
        assert Path(download.result()).read_bytes() == made(hub, LARGE)


def test_each_miss_is_the_clients_own_error_with_the_servers_reason(api, repo, tmp_path):
    repo.write(SPEC, SMALL)
    with pytest.raises(errors.RepositoryNotFoundError, match="has no folder 'tests/absent'"):
        api.model_info("tests/absent")
    with pytest.raises(errors.RepositoryNotFoundError, match="named owner/name"):
        api.hf_hub_download("gpt2", "config.json", cache_dir=tmp_path)
    with pytest.raises(errors.RevisionNotFoundError, match="ask for main"):
        api.hf_hub_download(repo.id, "config.json", revision="refs/pr/1", cache_dir=tmp_path)
    with pytest.raises(errors.EntryNotFoundError, match=f"has no file '{SPEC}'"):
        api.hf_hub_download(repo.id, SPEC, cache_dir=tmp_path)
    with pytest.raises(errors.EntryNotFoundError, match="has no folder 'vae'"):
        list(api.list_repo_tree(repo.id, "vae"))
    with pytest.raises(errors.HfHubHTTPError, match="read-only"):
        api.delete_repo(repo.id)
    with pytest.raises(errors.HfHubHTTPError, match="HF_TOKEN"):
        HfApi(api.endpoint, "wrong").hf_hub_download(repo.id, "config.json", cache_dir=tmp_path)


def test_the_command_names_a_bad_spec(api, repo, tmp_path):
    repo.write(SPEC, {**SMALL, "seed": None})
    done = run(api, tmp_path, "hf", "download", repo.id, "model.safetensors")
    assert done.returncode != 0
    assert f"{repo.id}/{SPEC}: a spec in a repository needs a seed" in done.stderr
