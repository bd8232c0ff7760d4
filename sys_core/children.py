"""Other Python processes that can import what this one can."""

import sys


def command_for(function: str, *arguments: object) -> list[str]:
    """Calls `module:function` with the arguments as text."""
    call = f"pkgutil.resolve_name({function!r})(*sys.argv[1:])"
    code = f"import pkgutil, sys; sys.path[:] = {list(map(str, sys.path))!r}; {call}"
    return [sys.executable, "-c", code, *map(str, arguments)]
