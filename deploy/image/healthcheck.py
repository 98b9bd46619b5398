"""The image's health check. http.client, because it ignores the proxy that Docker may configure."""

import sys
from http.client import HTTPConnection, HTTPException

from tensorwell_app.settings import Settings

settings = Settings()
# Linux takes a connection to a wildcard address as one to loopback.
connection = HTTPConnection(settings.host, settings.port, timeout=5)
try:
    connection.request("GET", "/healthz")
    response = connection.getresponse()
except (OSError, HTTPException) as error:
    sys.exit(f"no answer on port {settings.port}: {error}")
if response.status != 200:
    sys.exit(f"/healthz answered {response.status}: {response.read().decode()}")
