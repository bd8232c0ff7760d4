"""`python -m sys_core` is `sys-run`, for launchers that take a module."""

from sys_core.cli import main

raise SystemExit(main())
