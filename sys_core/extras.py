"""Optional dependencies: whether they are installed, and how to get them."""

from importlib.metadata import distributions, requires

from packaging.requirements import Requirement

from sys_core.errors import UserError
from sys_core.registry import DISTRIBUTION


def install_extra(extra: str, origin: str = DISTRIBUTION) -> str:
    return f'Install it with: pip install "{origin}[{extra}]"'


def has_extra(extra: str, origin: str = DISTRIBUTION) -> bool:
    needs = map(Requirement, requires(origin) or ())
    wanted = (x.name for x in needs if x.marker and x.marker.evaluate({"extra": extra}))
    return all(any(distributions(name=name)) for name in wanted)


def need_extra(extra: str, what: str) -> None:
    if not has_extra(extra):
        raise UserError(f"{what} needs the {extra} extra. {install_extra(extra)}")
