"""Writes each client's dtype table and the page's recipes. `--check` writes nothing."""

import sys
from pathlib import Path

from tools import dtypes_haskell, dtypes_java, dtypes_rust, recipes

ROOT = Path(__file__).parents[1]


def main(check: bool) -> int:
    files = dtypes_rust.render() | dtypes_java.render() | dtypes_haskell.render() | recipes.render()
    stale = 0
    for name, text in files.items():
        path = ROOT / name
        if not check:
            path.write_bytes(text.encode())
        elif not path.exists() or path.read_bytes() != text.encode():
            print(f"{name} is stale; run `make generate`", file=sys.stderr)
            stale = 1
    return stale


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv))
