"""Which checkpoint a folder means. Each rule is tried on a disk and on a hub."""

import json

import pytest
import torch
import transformers
from huggingface_hub import constants

import tensorwell as tw
from tensorwell._storage.checkpoints import open_checkpoint, open_model
from tests.support.files import framed
from tests.support.hub import Hub, serving

INDEX, MODEL = "model.safetensors.index.json", "model.safetensors"
ONE, TWO = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
UNET = "diffusion_pytorch_model"
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def holding(names):
    """A file with a tensor of one byte for each letter."""
    header = {
        name: {"dtype": "U8", "shape": [1], "data_offsets": [at, at + 1]}
        for at, name in enumerate(names)
    }
    return framed(header, names.encode())


def index(**weight_map):
    return json.dumps({"weight_map": weight_map}).encode()


SHARDS = {ONE: "a", TWO: "b"}
SHARDED = {**SHARDS, INDEX: index(a=ONE, b=TWO)}


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(holding(data) if isinstance(data, str) else data)


@pytest.fixture(params=["disk", "hub"])
def source(request, tmp_path, monkeypatch):
    """Writes files, and gives the name of their folder."""
    with serving(Hub(tmp_path)) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)

        def name(files):
            write(tmp_path, files)
            return "hf://o/m" if request.param == "hub" else str(tmp_path)

        yield name


def homes(source):
    with open_checkpoint(source) as checkpoint:
        paths = {file: path for path, file in checkpoint.files.items()}
        return {name: paths[stored.file] for name, stored in checkpoint.tensors.items()}


@pytest.mark.parametrize(
    ("wanted", "clutter"),
    [
        (SHARDS, {INDEX: SHARDED[INDEX], "consolidated.safetensors": "c"}),
        (SHARDS, {INDEX: b"\xef\xbb\xbf" + SHARDED[INDEX]}),
        (SHARDS, {INDEX: SHARDED[INDEX].decode().encode("utf-16")}),
        (SHARDS, {INDEX: index(a=f"./{ONE}", b=TWO)}),
        (SHARDS, {INDEX: SHARDED[INDEX], "model.fp16.safetensors": "ab"}),
        (SHARDS, {"NAME.safetensors.index.fp16.json": SHARDED[INDEX]}),
        (SHARDS, {"model.safetensors.fp16.index.json": SHARDED[INDEX]}),
        (SHARDS, {"consolidated.safetensors": "c", f"._{ONE}": b"\0\5\26\7"}),
        ({"sub/a b#.safetensors": "a"}, {INDEX: index(a="sub/a b#.safetensors")}),
        ({"x.safetensors": "a", "y.safetensors": "bc"}, {}),
        ({"w.00.safetensors": "a", "w.01.safetensors": "b"}, {"optimizer.safetensors": "m"}),
        ({"model.part1.safetensors": "a", "model.part2.safetensors": "b"}, {}),
        ({**SHARDS, "mtp.safetensors": "c"}, {"adapter_model.safetensors": "d"}),
        ({f"m-0000{k}-of-00002.safetensors": "abc"[k] for k in range(3)}, {}),
        ({MODEL: "a"}, {"model.fp16.safetensors": POINTER, "adapter_model.safetensors": "b"}),
        ({MODEL: "a"}, {"checkpoint-5/model.safetensors": "a", "pytorch_model.bin": b"PK"}),
        ({f"{UNET}.safetensors": "a"}, {f"{UNET}.non_ema.safetensors": "a"}),
        ({f"{UNET}.fp16.safetensors": "a"}, {}),
        ({"sd-1.5.safetensors": "a"}, {"sd-1.5.fp16.safetensors": "a", "._x.safetensors": b""}),
        ({"adapter_model.safetensors": "a"}, {"optimizer.safetensors": "m"}),
    ],
)
def test_the_model_is_found_among_clutter(source, caplog, wanted, clutter):
    expected = {name: path for path, names in wanted.items() for name in names}
    assert homes(source(wanted | clutter)) == expected
    assert not caplog.messages


@pytest.mark.parametrize(
    ("files", "expected", "warnings"),
    [
        (
            {MODEL: "ab", "new.safetensors": "b", INDEX: index(a=MODEL, b="new.safetensors")},
            {"a": MODEL, "b": "new.safetensors"},
            [f"'{MODEL}' has unused copies of tensors in 'new.safetensors': 'b'"],
        ),
        (
            {ONE: "abc", TWO: "de", INDEX: index(a=ONE, d=ONE, b=TWO, e="gone")},
            dict(zip("abcde", [ONE, ONE, ONE, TWO, TWO], strict=True)),
            [
                f"'{ONE}' has tensors that are listed in '{TWO}': 'b'",
                f"'{ONE}' has tensors that are not listed: 'c'",
                f"'{TWO}' has tensors that are listed in '{ONE}': 'd'",
                f"'{TWO}' has tensors that are listed in 'gone': 'e'",
            ],
        ),
        ({**SHARDED, MODEL: "c"}, {"c": MODEL}, [f"took '{MODEL}', and left out '{INDEX}'"]),
        ({MODEL: "a", "head.safetensors": "b"}, {"a": MODEL}, ["left out 'head.safetensors'"]),
        ({**SHARDED, "old.safetensors": "a"}, {"a": ONE, "b": TWO}, ["left out 'old.safetensors'"]),
        (
            {INDEX: SHARDED[INDEX], "model.fp16.safetensors": "a"},
            {"a": "model.fp16.safetensors"},
            ["none of its shards is there"],
        ),
    ],
)
def test_what_is_doubtful_opens_with_every_doubt_listed(source, caplog, files, expected, warnings):
    assert homes(source(files)) == expected
    for message, ending in zip(caplog.messages, warnings, strict=True):
        assert message.endswith(ending)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({MODEL: holding("x")[:-1]}, "model.safetensors: the file is cut off"),
        ({MODEL: b""}, "it has 0 bytes"),
        ({MODEL: POINTER}, "Git LFS pointer"),
        ({INDEX: POINTER}, "Git LFS pointer"),
        ({"pytorch_model.bin": b"PK"}, "pickle checkpoint"),
        ({INDEX: index(x="pytorch_model.bin")}, "pickle checkpoint"),
        ({"model.gguf": b"GGUF"}, "GGUF"),
        ({MODEL: holding("x").replace(b"U8", b"Q4")}, "unknown dtype tag 'Q4'"),
        ({INDEX: index(x="gone.safetensors")}, "'gone.safetensors', which is missing"),
        ({INDEX: SHARDED[INDEX], ONE: "a", "model.fp16.safetensors": "ab"}, "which is missing"),
        ({INDEX: index(x="../a")}, "outside its folder"),
        ({INDEX: index(x="/a")}, "outside its folder"),
        ({INDEX: index(x="C:a")}, "outside its folder"),
        ({INDEX: index(x="a\\..\\..\\b")}, "outside its folder"),
        ({INDEX: index(y="a"), "a": "x"}, "puts 'y' in 'a', which does not hold it"),
        ({INDEX: index(y="a", z="a", w="b"), "a": "x"}, "'y', 'z' in 'a'.*'b', which is missing"),
        ({ONE: "x", TWO: "x"}, "also in"),
        ({INDEX: b"{}"}, "needs a weight_map"),
        ({INDEX: b"{", **SHARDS}, "not valid JSON"),
        ({"a.safetensors": "xy", "b.safetensors": "x"}, "several checkpoints"),
        ({"model.fp16.safetensors": "x", "model.bf16.safetensors": "x"}, "several checkpoints"),
        ({ONE: "x"}, "no index and only 1 of 2 shards"),
        ({f"unet/{MODEL}": "x", f"vae/{MODEL}": "x"}, r"subfolders \('unet', 'vae'\); name one"),
        ({f".cache/{MODEL}": "x"}, "no safetensors"),
        ({}, "no safetensors"),
    ],
)
def test_a_broken_checkpoint_is_explained(source, files, cause):
    with pytest.raises(tw.MalformedFileError, match=cause):
        homes(source(files))


@pytest.mark.parametrize("name", ["config.json", "model_index.json"])
def test_like_of_a_config_says_to_name_the_folder(source, name):
    folder = source({name: b'{"model_type": "llama"}', MODEL: "a"})
    with pytest.raises(tw.MalformedFileError, match="name the folder"):
        tw.like(f"{folder}/{name}")


def test_a_variant_as_transformers_saves_it_is_one_checkpoint(source, tmp_path):
    config = transformers.GPT2Config(n_embd=8, n_head=1, n_layer=1, vocab_size=9, n_positions=4)
    model = transformers.GPT2Model(config).to(torch.float16)
    model.save_pretrained(tmp_path, variant="fp16", max_shard_size="1KB")
    for name in (source({}), source({}) + "/model.safetensors.index.fp16.json"):
        assert homes(name).keys() == model.state_dict().keys()
        assert len(set(homes(name).values())) > 1


def test_a_repository_has_every_checkpoint_and_each_weight_file_in_one(source, caplog):
    kept = {
        "model_index.json": b"{}",
        "unet/config.json": b"[]",
        f"unet/{UNET}.safetensors": "a",
        f"unet/{UNET}.fp16.safetensors": "a",
        **{f"text/{name}": data for name, data in SHARDED.items()},
        "text/consolidated.safetensors": "c",
        "x.safetensors": "a",
        "y.safetensors": "a",
    }
    left_out = {
        ".git/HEAD": b"",
        f"unet/.cache/{MODEL}": "a",
        "text/model.fp16.safetensors": POINTER,
        "text/model.safetensors.index.bf16.json": SHARDED[INDEX],
    }
    with open_model(source(kept | left_out)) as repository:
        assert list(repository.files) == sorted(kept)
        found = [
            (list(each.files), each.index, each.config and each.config.read(0, 2))
            for each in repository.checkpoints
        ]
    assert found == [
        (["x.safetensors"], None, None),
        (["y.safetensors"], None, None),
        ([f"text/{ONE}", f"text/{TWO}"], f"text/{INDEX}", None),
        (["text/consolidated.safetensors"], None, None),
        ([f"unet/{UNET}.safetensors"], None, b"[]"),
        ([f"unet/{UNET}.fp16.safetensors"], None, b"[]"),
    ]
    assert [message.startswith("left out") for message in caplog.messages] == [True, True]


def test_a_repository_needs_the_first_checkpoint_of_each_folder(source):
    folder = source({f"unet/{MODEL}": "a", f"vae/{MODEL}": POINTER})
    with pytest.raises(tw.MalformedFileError, match="Git LFS"), open_model(folder):
        pass


def test_a_named_index_brings_its_shards_and_the_files_beside_it(source):
    files = {INDEX: index(a="sub/a"), "sub/a": "a", "config.json": b"{}"}
    others = {MODEL: "b", "sub/README.md": b""}
    folder = source({f"in/{name}": data for name, data in (files | others).items()})
    with open_model(f"{folder}/in/{INDEX}") as repository:
        [checkpoint] = repository.checkpoints
        assert (list(repository.files), checkpoint.config.size) == (sorted(files), 2)


def test_a_hugging_face_cache_is_read_through_its_links(tmp_path):
    cache = tmp_path / "models--o--m"
    write(cache, {"blobs/1": "a", "blobs/2": "b", "refs/main": b"new"})
    for revision, blob in (("old", "1"), ("new", "2")):
        (snapshot := cache / "snapshots" / revision).mkdir(parents=True)
        (snapshot / MODEL).symlink_to(f"../../blobs/{blob}")
    (snapshot / "circle").symlink_to("..")
    (snapshot / "README.md").symlink_to("../../blobs/gone")
    assert homes(cache / "snapshots/old") == {"a": MODEL}
    assert homes(cache) == {"b": MODEL}
    with open_model(cache) as repository:
        assert list(repository.files) == [MODEL]


def test_a_named_file_is_known_by_its_bytes(tmp_path):
    write(tmp_path, {"weights.json": "a"})
    assert homes(tmp_path / "weights.json") == {"a": "weights.json"}
