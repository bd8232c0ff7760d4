"""Writes docs/reference.md and plugins/facts.json from the registry and the plugins' signatures."""

import json
from itertools import groupby
from pathlib import Path

from sys_core import registry
from sys_core.cli.listing import default_of
from sys_core.inspecting import facts_file

ROOT = Path(__file__).parent.parent
HEAD = """# Component reference

Every built-in plugin, as `make reference` writes it from `registry.yaml` and the constructors.
[Components](components.md) and [diffusion](diffusion.md) say what the options mean, and
[Plugins](plugins.md#options) what their roles do.
`sys-run list NAME` gives the same for any installed plugin.
"""


def files() -> dict[Path, str]:
    own = [c for c in registry.components() if c.origin == registry.DISTRIBUTION]
    own.sort(key=lambda c: (registry.KINDS.index(c.kind), c.name))
    facts, lines = json.loads(text := facts_file(own)), [HEAD]
    for kind, components in groupby(own, lambda c: c.kind):
        lines += [f"## {kind}", ""]
        for c in components:
            about = {"Class": f"`{c.target}`", "Weights": c.weights, "Terms": c.terms}
            about["Extra"] = f"`{c.extra}`" if c.extra else ""
            lines += [f"### `{c.name}`", "", c.summary, ""]
            lines += [*(f"- {label}: {value}" for label, value in about.items() if value), ""]
            if options := facts[f"{kind}/{c.name}"]["options"]:
                lines += ["| Option | Type | Default | Role |", "| --- | --- | --- | --- |"]
                lines += [
                    f"| `{x['name']}` | {x['type']} | `{default_of(x)}` | {x['role']} |"
                    for x in options
                ]
                lines.append("")
            for key, presets in c.presets.items():
                for value, defaults in presets.items():
                    changes = (f"`{k}={default_of({'default': x})}`" for k, x in defaults.items())
                    lines += [f"With `{key}={value}` the defaults are {', '.join(changes)}.", ""]
    return {ROOT / "plugins/facts.json": text, ROOT / "docs/reference.md": "\n".join(lines)}


if __name__ == "__main__":
    for path, contents in files().items():
        path.write_text(contents, encoding="utf-8", newline="")
