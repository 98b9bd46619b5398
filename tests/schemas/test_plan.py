import json
import random

import pytest

from tensorwell_schemas.devices import Host
from tensorwell_schemas.errors import DeviceUnavailable
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.parsing import validate_request
from tensorwell_schemas.plan import make_plan
from tensorwell_schemas.responses import FilePlan
from tests.support.files import CPU_HOST, GPU_HOST, header_of, one, plan_of
from tests.support.requests import random_request

RAND = one("rand", shape=[2])


def test_the_header_is_exactly_this():
    request = {"seed": -1, "metadata": {"z": "é", "a": "", "left out": None}, **RAND}
    text = (
        '{"__metadata__":{"a":"","format":"pt","tensorwell.rng":"torch:cpu",'
        '"tensorwell.seed":"18446744073709551615","z":"é"},'
        '"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}'
    ).encode()
    assert plan_of(request).header == (176).to_bytes(8, "little") + text.ljust(176)


def test_carried_tensors_are_described_in_the_metadata():
    quantised = {"dtype": "qint8", "quantization": {"scale": 0.1, "zero_point": 3}}
    specs = [
        {"name": "c", "op": "ones", "shape": [1], "dtype": "complex128"},
        {"name": "q", "op": "ones", "shape": [2], "split": {"size": 1}, **quantised},
    ]
    metadata = header_of(plan_of({"tensors": specs}).header)["__metadata__"]
    part = {"dtype": "qint8", "scale": 0.1, "zero_point": 3}
    notes = {"c": {"dtype": "complex128"}, "q.0": part, "q.1": part}
    assert json.loads(metadata["tensorwell.dtypes"]) == notes


def test_multiples_of_eight_come_first_and_the_rest_widest_first():
    sizes = {
        "a": ("int8", 3),
        "b": ("int16", 4),
        "c": ("int16", 1),
        "d": ("int32", 1),
        "e": ("int8", 8),
    }
    specs = [{"name": k, "op": "ones", "dtype": d, "shape": [n]} for k, (d, n) in sizes.items()]
    assert [part.entry.name for part in plan_of({"tensors": specs}).parts] == list("bedca")


@pytest.mark.parametrize("seed", range(5))
def test_tensors_are_aligned_and_a_resolved_request_plans_to_the_same_file(seed):
    rng = random.Random(seed)
    for _ in range(40):
        plan = plan_of({**random_request(rng), "seed": None}, GPU_HOST)
        assert all(e.offset % min(e.dtype.byte_length, 8) == 0 for e, _, _ in plan.parts)
        again = plan_of(json.loads(plan.request.to_json()), GPU_HOST)
        assert (again.etag, again.header, again.request) == (plan.etag, plan.header, plan.request)


@pytest.mark.parametrize(
    ("request_", "device"),
    [
        (RAND, "cpu"),
        ({**RAND, "device": "cuda"}, "cuda:0"),
        ({**RAND, "seed": 1}, "cpu"),
        (one("rand", shape=[2], seed=1), "cpu"),
        ({**RAND, "seed": 1, "device": "cuda_if_available"}, "cuda:0"),
        ({**RAND, "seed": 1, "device": 0}, "cuda:0"),
        ({**RAND, "device": " CPU:0"}, "cpu"),
        (one("ones", shape=[2]), "cuda:0"),
        ({**RAND, "seed": 1, "rng": "portable"}, "cuda:0"),
    ],
)
def test_torchs_generator_stays_on_the_cpu_unless_a_device_is_named(request_, device):
    assert plan_of(request_, GPU_HOST).request.device == device


@pytest.mark.parametrize("device", ["cuda:1", 256, "cuda:256"])
def test_a_missing_device_is_never_replaced(device):
    with pytest.raises(DeviceUnavailable):
        plan_of({**RAND, "device": device}, GPU_HOST)


def test_a_seed_is_drawn_only_where_one_is_needed():
    assert 0 <= plan_of(RAND).seed < 2**32
    assert plan_of({"seed": 1, **one("rand", shape=[1], seed=2)}).seed is None
    assert plan_of(one("ones", shape=[1])).request.seed is None


def test_the_etag_covers_the_machine_only_under_torchs_generator():
    other = Host({"cpu": "another torch"})
    seeded, ones = {**RAND, "seed": 1}, one("ones", shape=[2])
    assert plan_of(seeded).etag != plan_of(seeded, other).etag
    assert plan_of(ones).etag == plan_of(ones, other).etag == plan_of(ones, GPU_HOST).etag


def test_the_etag_does_not_depend_on_how_a_double_is_written():
    texts = ["-3.4028235E38", "-3.4028235e+38", "-340282350000000000000000000000000000000.0"]
    assert len({plan_of(one("full", shape=[1], fill_value=text)).etag for text in texts}) == 1
    exact = plan_of(one("full", shape=[1], fill_value="9223372036854775808.0", dtype="uint64"))
    assert plan_of(json.loads(exact.request.to_json())).etag == exact.etag


def test_requests_that_compare_equal_but_differ_in_bytes_differ_in_etag():
    assert len({plan_of(one("full", shape=[1], fill_value=v)).etag for v in (0, 0.0, -0.0)}) == 3


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([True], "bool"), ([True, 2], "int64"), ([1, "2.0"], "float32"), ([], "float32")],
)
def test_the_dtype_follows_the_widest_value(values, dtype):
    assert plan_of(one("values", values=values)).request.tensors[0].dtype == dtype


@pytest.mark.parametrize("seed", range(5))
def test_sharing_the_work_of_like_specs_changes_nothing(seed):
    rng = random.Random(seed)
    request = random_request(rng)
    specs = [
        {**rng.choice(request["tensors"]), "name": f"é{k}\n"[: rng.randint(3, 4)]}
        for k in range(10, 60)
    ]
    specs = request["tensors"] + specs
    specs += [{"name": f"v{v}", "op": "full", "shape": [], "fill_value": v} for v in (1, 1.0, True)]
    shared = plan_of({**request, "tensors": specs})
    apart = make_plan(validate_request({**request, "tensors": specs}), CPU_HOST, Limits())
    assert len(shared.request.distinct) < len(apart.request.distinct)
    assert (shared, shared.request.draws) == (apart, apart.request.draws)
    assert json.loads(FilePlan.json_of(shared, "u")) == FilePlan.of(apart, "u").model_dump(
        mode="json"
    )
