"""`new-plugin`: an installable package around a small, working plugin."""

import keyword
import re
from importlib.metadata import version
from pathlib import Path
from string import Template

from sys_core import registry
from sys_core.errors import UserError
from sys_core.outputs import write_files

TEMPLATES = Path(__file__).with_name("templates")
KINDS = [kind for kind in registry.KINDS if (TEMPLATES / f"{kind}.py").exists()]
STAND_IN = "Example"
"""The class of each kind's template, which is plain Python so that it is linted and typed."""

TRIALS = {
    "generator": "sys-run ablation.yaml variants.$name.model=$name",
    "style_transfer": "sys-run stylize face.jpg --style style.jpg --with $name -o out.png",
    "style_encoder": 'sys-run ablation.yaml "metrics=[{type: kid, encoder: $name}]"',
    "identity_encoder": "sys-run ablation.yaml vars.recogniser=$name",
    "tracker": "sys-run faces face.jpg --with $name",
    "metric": 'sys-run ablation.yaml "metrics=[$name]"',
}


def new_plugin(name: str, kind: str, folder: Path) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*", name):
        raise UserError(
            f"{name} cannot name a package. Begin with a letter, and use letters, digits, _ and -."
        )
    words = re.split("[_-]", name.lower())
    package, title = "_".join(["sys_run", *words]), "".join(map(str.capitalize, words))
    distribution = package.replace("_", "-")
    for other in (c for c in registry.namesakes(kind, name) if c.origin != distribution):
        raise UserError(f"{other.origin} has a {kind} called {name} already. Choose another name.")
    code = (TEMPLATES / f"{kind}.py").read_text(encoding="utf-8")
    if keyword.iskeyword(title) or re.search(rf"\b{title}\b", code):
        title += "Plugin"
    values = {
        "name": name,
        "kind": kind,
        "title": title,
        "package": package,
        "distribution": distribution,
        "version": version(registry.DISTRIBUTION),
        "trial": Template(TRIALS[kind]).substitute(name=name),
    }

    def filled(template: str) -> str:
        return Template((TEMPLATES / template).read_text(encoding="utf-8")).substitute(values)

    files = {
        "pyproject.toml": filled("pyproject.txt"),
        "README.md": filled("readme.txt"),
        f"{package}/__init__.py": filled("hook.txt"),
        f"{package}/plugin.py": code.replace(STAND_IN, title),
        f"{package}/py.typed": "",
        "tests/test_contract.py": filled("test.txt"),
    }
    write_files(folder, {Path(path): text.encode() for path, text in files.items()})
