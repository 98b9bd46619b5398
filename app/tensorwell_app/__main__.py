"""`python -m tensorwell_app` is the `tensorwell` command."""

from tensorwell_app.cli import main

raise SystemExit(main())
