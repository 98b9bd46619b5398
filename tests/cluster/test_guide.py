"""It needs no cluster, so it runs with the ordinary tests."""

import re
from pathlib import Path

from tests.cluster.guide import scripts


def test_the_tests_follow_every_section_of_the_guide_that_has_commands_for_a_cluster():
    sources = "".join(path.read_text() for path in Path(__file__).parent.glob("*.py"))
    followed = set(re.findall(r'follow\([\w.]+, "([^"]+)"', sources))
    assert followed == {
        title for title, text in scripts().items() if re.search("kubectl|helm", text)
    }
