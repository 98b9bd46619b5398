"""What a twin takes from its source, and what it must leave there."""

import base64
import json

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import visible, write

MODEL, INDEX = "model.safetensors", "model.safetensors.index.json"
IDS = torch.randint(1000, 50_000, (600,), generator=torch.Generator().manual_seed(0))
TENSORS = {
    "fc.weight": torch.ones(4, 4),
    "train_ids": IDS,
    "attention_mask": IDS % 2 == 0,
    "owner": torch.tensor(123456789),
    "h.0.attn.bias": torch.arange(16.0).view(1, 1, 4, 4),
    "embeddings.position_ids": torch.arange(9),
}
PRIVATE = ["train_data.json", "trainer_state.json", "run_config.json", "train.py", "data/vocab.txt"]


@pytest.fixture
def tuned(tmp_path):
    """A folder as fine-tuning leaves it."""
    notes = {"format": "pt", "dataset": "/home/secret/data"}
    index = {
        "metadata": {"total_size": 1, "run": "secret"},
        "weight_map": dict.fromkeys(TENSORS, MODEL),
    }
    files = {"config.json": {}, INDEX: index, **dict.fromkeys(PRIVATE, "secret")}
    save_file(TENSORS, write(tmp_path / "tuned", files) / MODEL, notes)
    return tmp_path / "tuned"


@pytest.mark.parametrize("options", [[], ["--specs"]])
def test_training_data_stays_behind_and_the_command_says_so(tuned, tmp_path, options):
    run = tensorwell("twin", tuned, "-o", tmp_path / "twin", *options)
    everything = b"".join(p.read_bytes() for p in (tmp_path / "twin").rglob("*") if p.is_file())
    ids = IDS[:6].numpy().tobytes()
    for secret in (b"secret", b"123456789", ids, base64.b64encode(ids)):
        assert secret not in everything
    lines = dict(line.split(": ", 2)[1:] for line in run.stderr.splitlines()[:-1])
    assert lines["copied files"] == "'config.json'"
    assert lines["copied tensors"] == "'embeddings.position_ids'"
    assert lines["left out files"] == ", ".join(map(repr, sorted(PRIVATE)))
    assert lines["left out metadata"] == "'dataset', 'run'"
    assert "'train_ids'" in lines["left out the values of"]


def test_unknown_integers_are_random_within_their_range(tuned, tmp_path):
    tw.twin(tuned, tmp_path / "twin")
    made = load_file(tmp_path / "twin" / MODEL)
    assert IDS.min() <= made["train_ids"].min() < made["train_ids"].max() <= IDS.max()
    assert (made["train_ids"] == IDS).sum() < 3
    assert 200 < (made["attention_mask"] == TENSORS["attention_mask"]).sum() < 400
    assert not torch.equal(made["h.0.attn.bias"], TENSORS["h.0.attn.bias"])


def test_keep_copies_files_tensors_and_metadata(tuned, tmp_path):
    options = ["--keep", "^train_", "--keep", "dataset|fc"]
    assert tensorwell("twin", tuned, "-o", tmp_path / "twin", *options).returncode == 0
    assert visible(tmp_path / "twin").keys() == {MODEL, INDEX, "config.json", "train_data.json"}
    with safe_open(tmp_path / "twin" / MODEL, "pt") as made:
        assert made.metadata()["dataset"] == "/home/secret/data"
        assert all(torch.equal(made.get_tensor(n), TENSORS[n]) for n in ("train_ids", "fc.weight"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--keep", "nothing"], "'nothing' matches no file"),
        (["--keep", "*.json"], "not a regular expression"),
        (["--keep", "owner", "--headers-only"], "'owner' cannot be read"),
    ],
)
def test_a_pattern_that_cannot_be_kept_is_refused(tuned, tmp_path, options, cause):
    run = tensorwell("twin", tuned, "-o", tmp_path / "twin", *options)
    assert (run.returncode, cause in run.stderr, (tmp_path / "twin").exists()) == (2, True, False)


def test_only_the_code_that_a_config_names_is_copied(tmp_path):
    needed = {
        MODEL: {"w": torch.ones(1)},
        "config.json": {"auto_map": {"AutoModel": "modeling_x.X"}},
        "tokenizer_config.json": {"auto_map": {"AutoTokenizer": ["o/m--words.Words", None]}},
        "modules.json": [{"path": "1_Pooling", "type": "custom_st.Pooling"}],
        "1_Pooling/config.json": {},
        "modeling_x.py": "from .layers import A\nfrom . import rotary",
        "layers.py": "try:\n    from .modeling_x import X",
        **dict.fromkeys(
            ["rotary.py", "words.py", "custom_st.py", "LICENSE-MODEL", "o.tiktoken"], ""
        ),
    }
    source = write(
        tmp_path / "source", needed | dict.fromkeys(["train.py", "license_plates.txt"], "")
    )
    tw.twin(source, tmp_path / "twin")
    assert visible(tmp_path / "twin").keys() == needed.keys()


def test_a_quantised_formats_metadata_is_copied(tmp_path):
    needed = {
        "format": "pt",
        "tensor_names": json.dumps(["fc.weight"]),
        "fc.weight": json.dumps({"_type": "Float8Tensor"}),
        "_quantization_metadata": "{}",
    }
    save_file({"fc.weight": torch.ones(1)}, tmp_path / MODEL, needed)
    [twin] = tw.twin(tmp_path / MODEL, tmp_path / "twin")
    assert tw.load(twin).metadata.items() > needed.items()


def test_a_config_does_not_tell_where_its_model_was_kept(tmp_path):
    files = {
        "model.safetensors": {"fc.weight": torch.ones(2, 2)},
        "config.json": {"_name_or_path": "/home/secret/run/", "text": {"name_or_path": "o/m"}},
        "tokenizer_config.json": {"vocab_file": "C:\\secret\\vocab.txt", "eos_token": "/s/"},
        "adapter_config.json": {"base_model_name_or_path": "~/secret/base"},
    }
    source = write(tmp_path / "source", files)
    tw.twin(source, out := tmp_path / "out")
    assert [json.loads((out / name).read_text()) for name in [*files][1:]] == [
        {"_name_or_path": "run", "text": {"name_or_path": "o/m"}},
        {"vocab_file": "vocab.txt", "eos_token": "/s/"},
        {"base_model_name_or_path": "base"},
    ]
    tw.twin(source, out, keep="base_model_name")
    assert [name for name, data in visible(out).items() if b"secret" in data] == [
        "adapter_config.json"
    ]
