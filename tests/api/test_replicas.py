import hashlib
import shutil
import subprocess

import pytest

import tensorwell as tw
from tests.support.files import one
from tests.support.server import accepts, eventually, free_port, running

REQUEST = {"rng": "portable", "seed": 0, **one("rand", shape=[3 * 2**28])}  # 3 GiB
CONFIG = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream replicas {{ server 127.0.0.1:{}; server 127.0.0.1:{}; }}
  server {{
    listen 127.0.0.1:{};
    location / {{ proxy_pass http://replicas; proxy_buffering off; proxy_buffer_size 256k;
                  proxy_buffers 4 256k; proxy_set_header Host $http_host; }}
  }}
}}
"""


@pytest.mark.skipif(not shutil.which("nginx"), reason="no nginx")
def test_a_parallel_download_through_nginx_survives_the_loss_of_a_replica(server, tmp_path):
    port, path, streams_lost = free_port(), tmp_path / "x", []

    def kill_midway(done, total):
        if done > total // 3 and not streams_lost:
            streams_lost.append(doomed.metric("tensorwell_streams"))
            doomed.process.kill()

    with running() as doomed:
        (tmp_path / "nginx.conf").write_text(CONFIG.format(server.port, doomed.port, port))
        with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf"]) as nginx:
            try:
                eventually(lambda: accepts(port))
                with tw.Client(f"http://127.0.0.1:{port}") as client:
                    plan = client.save(REQUEST, path, connections=4, progress=kill_midway)
            finally:
                nginx.kill()

    with path.open("rb") as file:
        saved = hashlib.file_digest(file, "sha256")
    path.unlink()
    direct = hashlib.sha256()
    with server.http.stream("GET", plan.url) as response:
        for chunk in response.iter_raw():
            direct.update(chunk)
    assert streams_lost[0] >= 1
    assert saved.digest() == direct.digest()
