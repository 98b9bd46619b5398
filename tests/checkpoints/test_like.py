import functools
import http.server
import json
import shutil
import threading

import pytest
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.files import framed, one

INDEX = "model.safetensors.index.json"


def assert_runs(model_class, folder, **inputs):
    model, loading = model_class.from_pretrained(folder, output_loading_info=True)
    assert not loading["missing_keys"]
    assert not loading["mismatched_keys"]
    with torch.no_grad():
        logits = model.eval()(**inputs).logits.float()
    assert logits.isfinite().all()
    assert logits[0].std() > 0
    assert not torch.equal(logits[0], logits[1])


def test_a_small_models_twin_loads_and_runs(tmp_path):
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 99}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(num_attention_heads=4, **sizes))
    model.save_pretrained(tmp_path / "real", max_shard_size="30KB")
    spec = json.loads(tensorwell("like", tmp_path / "real", "--seed", 3).stdout)
    made = tensorwell("make", "-", "-o", tmp_path / "twin", "--max-shard-size", "20KB", spec=spec)
    assert (made.returncode, spec["seed"], spec["rng"]) == (0, 3, "portable")
    shutil.copy(tmp_path / "real/config.json", tmp_path / "twin")
    assert tw.check(tmp_path / "twin", tmp_path / "real").ok
    assert_runs(type(model), tmp_path / "twin", input_ids=torch.arange(8).view(2, 4))


@pytest.mark.hub
@pytest.mark.parametrize(
    ("repository", "model_class", "inputs"),
    [
        (
            "distilbert/distilgpt2",
            "AutoModelForCausalLM",
            {"input_ids": torch.arange(8).view(2, 4)},
        ),
        (
            "microsoft/resnet-50",
            "AutoModelForImageClassification",
            {"pixel_values": torch.linspace(-2, 2, 2 * 3 * 64 * 64).view(2, 3, 64, 64)},
        ),
    ],
)
def test_a_real_models_twin_loads_and_runs(local, tmp_path, repository, model_class, inputs):
    tw.make(tw.like(f"hf://{repository}"), tmp_path, using=local, max_shard_size="80MB")
    shutil.copy(hf_hub_download(repository, "config.json"), tmp_path)
    assert len(list(tmp_path.glob("model-*"))) > 1
    assert_runs(getattr(transformers, model_class), tmp_path, **inputs)


def test_the_fill_follows_the_name_and_only_floats_are_cast(tmp_path):
    fills = {
        "fc.weight": ((2, 2), "randn"),
        "norm1.linear.weight": ((2, 2), "randn"),
        "cls_token": ((1, 1, 2), "randn"),
        "ln_f.weight": ((2,), "ones"),
        "q_norm.weight": ((2, 2), "ones"),
        "LayerNorm.gamma": ((2,), "ones"),
        "bn.running_var": ((2,), "ones"),
        "fc.weight_scale_inv": ((2, 2), "ones"),
        "bn.running_mean": ((2,), "zeros"),
        "fc.bias": ((2,), "zeros"),
        "lstm.bias_ih_l0": ((2,), "zeros"),
    }
    tensors = {name: torch.ones(shape) for name, (shape, _) in fills.items()}
    save_file({**tensors, "steps": torch.tensor(1)}, tmp_path / "x.safetensors")
    specs = {spec["name"]: spec for spec in tw.like(tmp_path, dtype=torch.bfloat16)["tensors"]}
    assert specs.pop("steps") == {"name": "steps", "op": "zeros", "shape": [], "dtype": "int64"}
    assert {name: (tuple(s["shape"]), s["op"]) for name, s in specs.items()} == fills
    assert {spec["dtype"] for spec in specs.values()} == {"bfloat16"}
    with pytest.raises(tw.InvalidRequestError, match="cannot be cast to int8"):
        tw.like(tmp_path, dtype="int8")


def test_every_dtype_has_a_twin_that_can_be_made(local, tmp_path):
    rules = {dtype: {"scale": 0.5} if dtype.is_quantized else None for dtype in tw.DType}
    request = tw.Request(
        {d.value: tw.ones(3, 2, dtype=d, quantization=q) for d, q in rules.items()}
    )
    tw.make(request, tmp_path / "real", using=local)
    tw.make(tw.like(tmp_path / "real"), tmp_path / "twin", using=local)
    assert tw.check(tmp_path / "twin", request).ok


def test_only_the_header_of_a_huge_file_is_read(client, server):
    request = {"rng": "portable", **one("rand", shape=[2**35])}
    url, before = (
        server.url + client.plan(request).url,
        server.metric("tensorwell_sent_bytes_total"),
    )
    assert tw.like(url)["tensors"][0]["shape"] == [2**35]
    assert server.metric("tensorwell_sent_bytes_total") - before < 2**16


def test_shards_are_found_on_a_web_server_that_has_no_ranges(local, tmp_path):
    tw.make(one("ones", shape=[64], split={"size": 16}), tmp_path, using=local, max_shard_size=64)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/{INDEX}"
        assert tw.like(url) == tw.like(tmp_path)
        assert tw.check(url, tmp_path, exact=True).ok
        web.shutdown()


WHOLE = framed({"x": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}, b"1234")
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


def index(**weight_map):
    return json.dumps({"weight_map": weight_map}).encode()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"model.safetensors": WHOLE[:-1]}, "model.safetensors: the file is cut off"),
        ({"model.safetensors": POINTER}, "Git LFS pointer"),
        ({INDEX: POINTER}, "Git LFS pointer"),
        ({"pytorch_model.bin": b"PK"}, "pickle checkpoint"),
        ({"model.safetensors": WHOLE.replace(b"U8", b"Q4")}, "unknown dtype tag 'Q4'"),
        ({INDEX: index(x="gone.safetensors")}, "'gone.safetensors', which is missing"),
        ({INDEX: index(x="../a")}, "outside its folder"),
        ({INDEX: index(x="/a")}, "outside its folder"),
        ({INDEX: index(x="a\\..\\..\\b")}, "outside its folder"),
        ({INDEX: index(y="a"), "a": WHOLE}, "puts 'y' in 'a', which does not hold it"),
        ({INDEX: index(x="a", y="b"), "a": WHOLE, "b": WHOLE}, "also in"),
        ({INDEX: b"{}"}, "needs a weight_map"),
        ({INDEX: b"{"}, "not valid JSON"),
        ({"a.safetensors": WHOLE, "b.safetensors": WHOLE}, "several checkpoints"),
        ({"model-00001-of-00002.safetensors": WHOLE}, "no index"),
        ({}, "no safetensors"),
    ],
)
def test_a_broken_checkpoint_is_explained(tmp_path, files, cause):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(tw.MalformedFileError, match=cause):
        tw.like(tmp_path)
