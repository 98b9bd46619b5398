import hashlib
import json
import os
import random
import sys
import threading

import pytest

from tensorwell_app.cgroups import host_cores, host_memory
from tensorwell_app.engine import Cancelled, Reader
from tensorwell_app.repos import stored
from tensorwell_app.repos.folders import stored_files
from tensorwell_app.scheduling import cores
from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.devices import Host
from tensorwell_schemas.interruption import checked_by
from tensorwell_schemas.limits import Limits
from tensorwell_schemas.parsing import parse_request
from tensorwell_schemas.plan import make_plan
from tensorwell_schemas.responses import FilePlan
from tests.support.costly import GENERATORS, many, unlike
from tests.support.files import one
from tests.support.server import eventually

COUNT = 4000
LONG = {
    "parts": lambda n: one("rand", shape=[2, n], split={"size": 1, "dim": 1}),
    "like specs": lambda n: many(n, op="rand", shape=[1]),
    "unlike specs": unlike,
    "unlike specs for a card": lambda n: {**GENERATORS["cuda"], **unlike(n)},
    "values": lambda n: one("values", values=[1, 0.5, True] * 8 * n),
    "overwrites": lambda n: one(
        "zeros",
        shape=[n],
        overwrite=[{"start": k, "stop": k + 1, "fill_value": 1} for k in range(n)],
    ),
}


def most_calls_between_cancel_points(request):
    """From the body to the file's last byte. Calls stand in for time, and are the same each run."""
    body, gaps = json.dumps(request).encode(), [0]

    def count(frame, event, argument):
        gaps[-1] += event == "call"

    with checked_by(lambda: gaps.append(0)):
        sys.setprofile(count)
        try:
            parsed = parse_request(body, Limits(), read_only=True)
            plan = make_plan(parsed, Host({"cpu": ""}), Limits())
            FilePlan.json_of(plan, None)
            Reader(plan, len(plan.header), plan.size)
        finally:
            sys.setprofile(None)
    return max(gaps)


@pytest.mark.parametrize("name", LONG)
def test_planning_and_opening_never_go_long_without_a_cancel_point(name):
    assert most_calls_between_cancel_points(LONG[name](COUNT)) < 4 * COUNT


def test_a_free_core_goes_to_cancelled_work_then_to_the_request_that_has_had_least(monkeypatch):
    monkeypatch.setattr(cores, "_OVERDUE_SECONDS", 600)
    monkeypatch.setattr(cores, "monotonic", lambda: 0)
    machine, order = cores.Cores(1), []
    tokens = {name: CancelToken() for name in ("large", "cancelled", "medium", "new")}
    tokens["large"].cpu_seconds = tokens["cancelled"].cpu_seconds = 9
    tokens["medium"].cpu_seconds = 0.02

    def work(name):
        with machine.turn(tokens[name]):
            order.append(name)

    threads = [threading.Thread(target=work, args=[name]) for name in tokens]
    with machine.turn(CancelToken()):
        for thread in threads:
            thread.start()
        eventually(lambda: len(machine._waiting) == len(threads))
        tokens["cancelled"].cancel()
    for thread in threads:
        thread.join()
    assert order == ["cancelled", "new", "medium", "large"]


def test_a_call_that_cannot_give_way_does_not_hold_up_the_rest():
    machine, ran = cores.Cores(1), threading.Event()

    def work():
        with machine.turn(CancelToken()):
            ran.set()

    with machine.turn(CancelToken()):
        threading.Thread(target=work).start()
        assert ran.wait(60)


def test_callers_who_each_give_up_finish_hashing_a_file_together(tmp_path, monkeypatch):
    monkeypatch.setattr(stored, "_CLOCK_STEP_NS", -(10**10))
    (folder := tmp_path / "a/b").mkdir(parents=True)
    (folder / "file").write_bytes(data := random.Random(0).randbytes(3 * 2**20))
    file = stored_files(tmp_path, "a/b")["file"]

    def give_up():
        raise Cancelled

    for _ in range(3):
        with pytest.raises(Cancelled), checked_by(give_up):
            file.oid()
    with checked_by(give_up):
        assert file.oid() == hashlib.sha1(b"blob 3145728\0" + data).hexdigest()


def container(root, groups, files):
    named = {"proc/self/cgroup": groups} | {f"sys/fs/cgroup/{k}": v for k, v in files.items()}
    for name, text in named.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")
    return root


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/", {"memory.max": "4096"}),
        ("0::/pod/app", {"pod/memory.max": "4096", "pod/app/memory.max": "max"}),
        ("4:memory:/not/mounted\n1:cpu:/", {"memory/memory.limit_in_bytes": "4096"}),
    ],
)
def test_the_containers_limit_bounds_host_memory(tmp_path, groups, files):
    assert host_memory(container(tmp_path, groups, files)) == 4096


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/pod/app", {"pod/cpu.max": "250000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "2000", "cpu/cpu.cfs_period_us": "1000"}, 2),
        ("2:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1000"}, 64),
    ],
)
def test_the_containers_quota_bounds_the_cores(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert host_cores(container(tmp_path, groups, files)) == expected
