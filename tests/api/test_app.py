"""The application in this process, where its parts can be watched."""

import asyncio
import json

import httpx
import pytest

from tensorwell_app.api.app import create_app
from tensorwell_app.api.handlers import planning
from tensorwell_app.api.service import Service
from tensorwell_app.engine import Engine
from tensorwell_app.settings import Settings
from tests.support.files import one

SEEDED = {"seed": 1, **one("rand", shape=[3000], split={"size": 1})}


def app_with(**settings):
    settings = Settings(device="cpu", **settings)
    return create_app(Service(settings, Engine(settings)))


def ask(app, method, url, **options):
    async def exchange():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost", follow_redirects=True
        ) as http:
            return (await http.request(method, url, **options)).raise_for_status()

    return asyncio.run(exchange())


@pytest.fixture
def plans(monkeypatch):
    """Every plan that is made."""
    made, plan_measured = [], planning.plan_measured
    monkeypatch.setattr(
        planning, "plan_measured", lambda *a: made.append(plan_measured(*a)) or made[-1]
    )
    return made


def test_added_middleware_sees_the_main_route():
    app, seen = app_with(), []

    @app.middleware("http")
    async def record(request, call_next):
        seen.append(request.url.path)
        return await call_next(request)

    assert ask(app, "POST", "/v1/tensors", json=one("ones", shape=[1])).content[-4:] == b"\0\0\x80?"
    assert seen == ["/v1/tensors"]


def test_a_range_a_head_and_a_resume_do_not_plan_again(plans):
    app = app_with()
    plan = ask(app, "POST", "/v1/plan", json=SEEDED).json()
    ask(app, "HEAD", plan["url"])
    last = ask(app, "GET", plan["url"], headers={"Range": "bytes=-4"}).content
    query = {"offset": plan["size"] - 4, "etag": plan["etag"]}
    assert ask(app, "POST", "/v1/tensors", json=SEEDED, params=query).content == last
    assert len(plans) == 1


def test_a_repository_plans_a_spec_once_to_list_it_and_once_to_make_it(plans, tmp_path):
    def write(shard, seed):
        spec = {**SEEDED, "rng": "portable", "seed": seed}
        (folder / f"{shard}.safetensors.spec.json").write_text(json.dumps(spec))

    (folder := tmp_path / "owner/name").mkdir(parents=True)
    write("a", 1), write("b", 2)
    app = app_with(repos=tmp_path)
    for _ in range(2):
        ask(app, "GET", "/hub/api/models/owner/name")
        ask(app, "HEAD", "/hub/owner/name/resolve/main/a.safetensors")
        ask(app, "GET", "/hub/owner/name/resolve/main/b.safetensors")
    write("a", 3)
    ask(app, "GET", "/hub/api/models/owner/name")
    assert [plan.seed for plan in plans] == [1, 2, 2, 3]


def test_a_request_without_a_seed_gets_a_new_one_each_time():
    app, request = app_with(), one("rand", shape=[1])
    assert len({ask(app, "POST", "/v1/tensors", json=request).content for _ in range(3)}) == 3


def test_the_cache_of_plans_is_bounded(plans):
    app = app_with(max_memory_bytes=64 * 2**20)
    for seed in (*range(8), 7, 0):
        ask(app, "POST", "/v1/tensors?length=1", json={**SEEDED, "seed": seed})
    assert [plan.seed for plan in plans] == [*range(8), 0]
