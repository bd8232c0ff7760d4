"""Offers the components of registry.yaml through the same hook that any package uses."""

from pathlib import Path

import yaml

from sys_core import Component, hookimpl
from sys_core.project import PROJECT

PRETRAINED = Path(__file__).parent / "pretrained"
FACTS = Path(__file__).parent / "facts.json"


@hookimpl
def sys_components() -> list[Component]:
    entries = yaml.safe_load((PROJECT / "registry.yaml").read_bytes())
    for entry in entries:
        if "shipped" in entry:
            entry["shipped"] = str(PRETRAINED / entry["shipped"])
    return [Component(**entry, facts=str(FACTS)) for entry in entries]
