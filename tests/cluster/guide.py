"""The commands of the deployment guide, which the tests run as they are written."""

import re

from tests.support.server import ROOT

_HEADING_OR_BLOCK = re.compile(r"^#+ ([^\n]+)|^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def scripts():
    """The shell blocks under each heading."""
    found, section = {}, None
    for heading, language, block in _HEADING_OR_BLOCK.findall(
        (ROOT / "docs/deployment.md").read_text()
    ):
        section = heading or section
        if language == "sh":
            found[section] = found.get(section, "") + block
    return found


def follow(namespace, heading, **variables):
    return namespace.run("bash", "-euo", "pipefail", "-c", scripts()[heading], **variables)
