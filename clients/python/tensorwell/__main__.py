"""`python -m tensorwell` is the `tensorwell` command."""

from tensorwell._cli import run

run()
