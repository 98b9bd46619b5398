"""A model's own signature, held to what its runtime or its format's docs say."""

import json
import sys

import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper

import tensorwell as tw
from tests.support.command import tensorwell
from tests.support.folders import write
from tests.support.hub import Hub, serving


def printed(*arguments):
    run = tensorwell("signature", *arguments)
    assert run.returncode == 0, run.stderr
    return json.loads(run.stdout)


def shapes(*arguments):
    return {tensor["name"]: tensor["shape"] for tensor in printed(*arguments)["tensors"]}


def refusal(*arguments):
    run = tensorwell("signature", *arguments)
    assert (run.returncode > 0, run.stdout, run.stderr.count("\n")) == (True, "", 1), run.stderr
    return run.stderr


def saved(folder, inputs, nodes=(), outputs=(), weights=()):
    graph = helper.make_graph(nodes, "g", inputs, outputs, weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, path := folder / "model.onnx")
    return path


def runs_at(path, client, dims):
    """Runs a sample through ONNX Runtime, and holds the result to the outputs' signature."""
    session, signature = onnxruntime.InferenceSession(path), tw.signature(path)
    theirs = [{"name": x.name, "dtype": x.type, "shape": x.shape} for x in session.get_inputs()]
    assert tw.signature({"version": 1, "tensors": theirs}) == signature
    inputs = client.fetch(tw.sample(signature, dims, seed=0))
    results = session.run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    named = {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}
    report = client.check(named, tw.signature(path, outputs=True))
    assert report.ok, report
    return report.dims


def test_onnx_runtime_runs_a_sample_and_weights_are_no_inputs(client, tmp_path):
    value = helper.make_tensor_value_info
    inputs = [
        value("ids", TensorProto.INT64, ["n", None]),
        value("table", TensorProto.FLOAT, [2, 3]),
    ]
    weights = [helper.make_tensor("table", TensorProto.FLOAT, [2, 3], range(6))]
    nodes = [helper.make_node("Gather", ["table", "ids"], ["y"])]
    path = saved(tmp_path, inputs, nodes, [value("y", TensorProto.FLOAT, ["n", None, 3])], weights)
    assert runs_at(path, client, {"n": 4, "ids.1": 7}) == {"n": 4, "y.1": 7}


@pytest.mark.hub
@pytest.mark.parametrize("batch", [1, 8])
def test_a_published_onnx_model_runs_its_samples(client, batch):
    from huggingface_hub import hf_hub_download

    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    dims = {"batch_size": batch, "sequence_length": 24}
    assert runs_at(path, client, dims) == dims


def test_lengths_that_only_look_named_are_free(tmp_path):
    x = helper.make_tensor_value_info("x", TensorProto.BFLOAT16, ["?", "None", -1, "past + 1", 0])
    assert shapes(saved(tmp_path, [x])) == {"x": [None, None, None, "past + 1", 0]}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (helper.make_tensor_value_info("x", TensorProto.STRING, [1]), "'x' is a string tensor"),
        (
            helper.make_tensor_value_info("x", TensorProto.INT4, [2]),
            "'x': Tensorwell makes no dtype",
        ),
        (helper.make_tensor_value_info("x", TensorProto.FLOAT, None), "'x' has no stated rank"),
        (helper.make_tensor_value_info("x", TensorProto.FLOAT4E2M1, [3]), "'x' is float4"),
        (helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [1]), "'x' is a sequence"),
    ],
)
def test_an_input_that_no_tensor_can_be_is_refused_by_name(tmp_path, value, cause):
    assert cause in refusal(saved(tmp_path, [value]))


@pytest.mark.parametrize("content", ["", "hello", "version https://git-lfs.github.com/spec/v1\n"])
def test_a_file_that_is_no_onnx_model_is_named(tmp_path, content):
    cause = "LFS" if "lfs" in content else "not an ONNX model"
    assert cause in refusal(write(tmp_path, {"m.onnx": content}) / "m.onnx")


def config(batch, inputs, outputs='name: "y" data_type: TYPE_FP32 dims: [ 4 ]', more=""):
    listed = ",\n".join(f"  {{ {each} }}" for each in inputs)
    head = f'platform: "p"\nmax_batch_size: {batch}'
    return f"{head}\ninput [\n{listed}\n]\noutput [ {{ {outputs} }} ]\n{more}"


X = 'name: "x" data_type: TYPE_FP32'


# The forms, and the shapes that are due, are those of "Model Configuration" in Triton's docs.
@pytest.mark.parametrize(
    ("batch", "inputs", "due"),
    [
        (8, [f"{X} dims: [ 16 ]"], {"x": ["batch", 16]}),
        (0, [f"{X} dims: [ 16 ]"], {"x": [16]}),
        (0, [f"{X} dims: [ 4, -1 ]"], {"x": [4, None]}),
        (8, [f"{X} dims: [ 1 ] reshape: {{ shape: [ ] }}"], {"x": ["batch", 1]}),
        (8, [f"{X} format: FORMAT_NCHW dims: 3 dims: 2 dims: 2"], {"x": ["batch", 3, 2, 2]}),
        (16, [f"{X} dims: [ -1 ] allow_ragged_batch: true"], {"x": ["batch", None]}),
        (8, [f"{X} dims: [ 3, 2, 2 ] is_non_linear_format_io: true"], {"x": ["batch", 3, 2, 2]}),
        (
            8,
            [
                f"{X} dims: [ 1 , 3]",
                'name: "s" data_type: TYPE_INT32 dims: [ 2 ] is_shape_tensor: true',
            ],
            {"x": ["batch", 1, 3], "s": [3]},
        ),
    ],
)
def test_a_triton_config_gives_the_shapes_that_its_docs_state(tmp_path, batch, inputs, due):
    more = """
        # max_batchsize: 3
        runtime: "model.py"
        instance_group [ { count: 2 kind: KIND_GPU gpus: [ 0, 1 ] } ]
        dynamic_batching { preferred_batch_size: [ 4, 8 ] }
        parameters: { key: "inputs: 2" value: { string_value: "dim: 1" } }
        model_metrics { metric_control: [ { metric_identifier: { family: "f" } } ] }
    """
    write(tmp_path, {"config.pbtxt": config(batch, inputs, more=more)})
    assert shapes(tmp_path / "config.pbtxt") == shapes(tmp_path) == due
    assert shapes(tmp_path, "--outputs") == {"y": ["batch", 4] if batch else [4]}
    assert printed(tmp_path).get("dims") == ({"batch": {"min": 1, "max": batch}} if batch else None)


def test_an_optional_triton_input_may_be_absent(client, tmp_path):
    inputs = [f"{X} dims: 1", 'name: "t" data_type: TYPE_BF16 dims: 1 optional: true']
    signature = tw.signature(write(tmp_path, {"config.pbtxt": config(0, inputs)}))
    assert client.check({"x": torch.ones(1)}, signature)
    assert not client.check({"t": torch.ones(1).bfloat16()}, signature)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (config(8, ['name: "t" data_type: TYPE_STRING dims: 1']), "'t' is a string tensor"),
        (
            config(8, [f"{X} dims: 1"]).replace("max_batch_", "max_batch"),
            "did you mean 'max_batch_size'",
        ),
        (config(8, [f"{X} dims: 1"]).replace("input", "inputs"), 'no field named "inputs"'),
        (config(8, [X]), "'x' needs both data_type and dims"),
        (config(8, [f"{X} dims: [ 1"]), "not a Triton config: 4:"),
        ('backend: "onnxruntime"', "lists no inputs"),
    ],
)
def test_a_faulty_triton_config_is_explained(tmp_path, text, cause):
    assert cause in refusal(write(tmp_path, {"config.pbtxt": text}))


METADATA = {
    "name": "m",
    "versions": ["1"],
    "platform": "onnx_onnxv1",
    "inputs": [{"name": "x", "datatype": "FP16", "shape": [-1, "3"]}],
    "outputs": [{"name": "label", "datatype": "BYTES", "shape": [1]}],
}


def test_kserve_metadata_is_read_from_a_file_a_pipe_or_its_address(tmp_path):
    due = {"version": 1, "tensors": [{"name": "x", "dtype": "float16", "shape": [None, 3]}]}
    assert printed(write(tmp_path, {"m.json": METADATA}) / "m.json") == due
    assert json.loads(tensorwell("signature", "-", spec=METADATA).stdout) == due
    with serving(Hub(tmp_path)) as service:
        service.interfere = lambda handler: handler.answer(200, body=json.dumps(METADATA).encode())
        assert printed(f"{service.url}/v2/models/m") == due
    assert "'label' is a string tensor" in refusal(tmp_path / "m.json", "--outputs")


def test_a_checkpoint_fits_its_own_signature(tmp_path):
    write(tmp_path, {"model.safetensors": {"w": torch.ones(2, 3).bfloat16()}})
    assert printed(tmp_path)["tensors"] == [{"name": "w", "dtype": "bfloat16", "shape": [2, 3]}]
    assert tw.check(tmp_path, tw.signature(tmp_path))
    assert "only a model has outputs" in refusal(tmp_path, "--outputs")


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("m.onnx", "onnx", "onnx"), ("config.pbtxt", "grpc", "'tritonclient[grpc]'")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, name, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    assert f"pip install {package}" in refusal(write(tmp_path, {name: ""}) / name)
