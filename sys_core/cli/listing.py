"""`list`: the installed plugins, for people or as JSON."""

import dataclasses
import json
import shutil
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sys_core.cli.parser import Parser
from sys_core.errors import UserError, suggest

if TYPE_CHECKING:
    from sys_core.catalogue import Plugin


def list_command(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run list", description="Lists the installed plugins.")
    parser.add_argument("name", nargs="?", help="only this plugin, kind or package, in full")
    parser.add_argument("--json", action="store_true", help="for programs")
    options = parser.parse_args(arguments)

    from sys_core.catalogue import plugins

    found = everything = plugins()
    if options.name:
        found = [x for x in everything if options.name in (x.name, x.kind, x.origin)]
        if not found:
            valid = {word for x in everything for word in (x.name, x.kind, x.origin)}
            raise UserError(f"Nothing is called {options.name}. {suggest(options.name, valid)}")
    if options.json:
        print(json.dumps(list(map(dataclasses.asdict, found)), indent=1))
    else:
        print("\n\n".join(_as_text(plugin, bool(options.name)) for plugin in found))
    return 0


def default_of(option: dict[str, Any]) -> str:
    """As it would be typed after `key=`."""
    if "default" not in option:
        return "REQUIRED"
    return json.dumps(option["default"], separators=(",", ":")).replace('"', "")


def _as_text(plugin: Plugin, in_full: bool) -> str:
    options = [f"{option['name']}={default_of(option)}" for option in plugin.options]
    if in_full:
        options = [
            f"{text}  ({option['type']}; {option['role']})"
            for text, option in zip(options, plugin.options, strict=True)
        ]
    fields = {
        "status": [plugin.status, *(f"with {k}: {v}" for k, v in plugin.presets.items())],
        "origin": [f"{plugin.origin} {plugin.version}" + f", {plugin.target}" * in_full],
        "weights": [plugin.weights],
        "terms": [plugin.terms],
        "options": options if in_full else [" ".join(options)],
    }
    lines = [f"{plugin.kind:<17} {plugin.name:<16} {plugin.summary}".rstrip()]
    for label, texts in fields.items():
        for index, text in enumerate(texts):
            lines += textwrap.wrap(
                text,
                shutil.get_terminal_size((100, 0)).columns,
                initial_indent=f"  {'' if index else label:<9}",
                subsequent_indent=" " * 11,
                break_long_words=False,
                break_on_hyphens=False,
            )
    return "\n".join(lines)
