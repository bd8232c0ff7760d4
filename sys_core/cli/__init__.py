"""The `sys-run` command. Each subcommand imports what it needs, so that help comes at once."""

import json
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sys_core.cli import media
from sys_core.cli.parser import Parser
from sys_core.errors import UserError, suggest

OVERVIEW = """\
usage: sys-run EXPERIMENT.yaml [key=value ...] [--out DIR] [--dry-run | --export DIR]
       sys-run stylize INPUT (--style PICTURE | --domain NAME) [--with MODEL] [key=value ...] -o OUT
       sys-run retarget PORTRAIT (--driver PICTURE_OR_VIDEO | --expression NAME) [...] -o OUT
       sys-run faces INPUT [--json] [-o OVERLAY]
       sys-run prepare FOLDER -o DATA_SET
       sys-run augment DATA_SET --styles FOLDER [--with MODEL] [key=value ...] -o OUT
       sys-run train [EXPERIMENT.yaml] [key=value ...] [--out DIR] [--dry-run]
       sys-run score FOLDER ... [--sources DIR] [--references DIR] [--real DIR] [metrics=[...]]
       sys-run list [--json]

Restyles faces across visual domains, makes portraits move, and runs ablations as config swaps.
Add --help to any of these for its options."""


def _experiment_parser(prog: str, description: str, words: str) -> Parser:
    parser = Parser(prog, description=description)
    parser.add_argument("words", nargs="*", metavar="FILE key=value", help=words)
    parser.add_argument("-o", "--out", type=Path, help="folder for the results (runs/NAME)")
    parser.add_argument("--dry-run", action="store_true", help="check and print the plan only")
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")
    return parser


def _experiment(arguments: Sequence[str], measure: bool = True) -> int:
    if measure:
        parser = _experiment_parser("sys-run", "Runs an experiment.", "the file, then overrides")
        parser.add_argument(
            "--export", type=Path, metavar="DIR", help="only write the pairs, for another tool"
        )
    else:
        parser = _experiment_parser(
            "sys-run train", "Trains, and measures nothing.", "an optional file, then overrides"
        )
    options = parser.parse_intermixed_args(arguments)
    words = options.words
    file = (
        Path(words.pop(0)) if words and ("=" not in words[0] or Path(words[0]).is_file()) else None
    )
    if file and not file.is_file():
        nearby = [*COMMANDS, *map(str, file.parent.glob("*.y*ml"))]
        raise UserError(f"{file} is not a command or an experiment file. {suggest(file, nearby)}")
    if measure and not file:
        parser.error("Give an experiment file")

    from sys_core.config import parse_overrides
    from sys_core.experiment import exchange, plan, runner

    rows = plan.plan(file, parse_overrides(words), measure)
    title = file.stem if file else "train"
    out = (options.out or Path("runs") / title).expanduser()
    if options.dry_run:
        print("\n".join(row.describe() for row in rows))
        return 0
    if measure and options.export:
        count = exchange.export(rows, options.export.expanduser(), options.force)
        print(f"{count} pairs: {options.export / exchange.MANIFEST}")
        return 0
    if not measure:
        folders = runner.train(rows, out, options.force)
        print("\n".join(f"{name}: {folder or 'failed'}" for name, folder in folders.items()))
        return int(None in folders.values())
    return _show(runner.run(rows, title, out, options.force), out)


def _show(results: dict[str, Any], out: Path) -> int:
    from sys_core.report.formats import as_text
    from sys_core.report.table import Table

    print(f"{as_text(Table(results))}\n\nReport: {out / 'report.html'}")
    return int(any(row["status"] != "ok" for row in results["rows"]))


def _score(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run score", description="Measures folders of pictures, a row each.")
    parser.add_argument(
        "words", nargs="+", metavar="FOLDER key=value", help="such as metrics=[kid]"
    )
    parser.add_argument("--sources", type=Path, help="the inputs or true frames, named as outputs")
    parser.add_argument("--references", type=Path, help="the styles or drivers likewise, or one")
    parser.add_argument("--real", type=Path, help="real pictures, for FID and KID")
    parser.add_argument("--size", type=int, help="measure central squares of this size")
    parser.add_argument("-o", "--out", type=Path, default=Path("runs/score"), help="(runs/score)")
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")
    options = parser.parse_intermixed_args(arguments)
    folders = [word for word in options.words if "=" not in word or Path(word).is_dir()]
    if not folders:
        parser.error("Give a folder of outputs")
    if options.size is not None and options.size < 32:
        parser.error("--size must be at least 32")

    from sys_core.commands.score import rows_for
    from sys_core.config import parse_overrides
    from sys_core.experiment import runner

    overrides = parse_overrides([word for word in options.words if word not in folders])
    inputs = options.sources, options.references, options.real
    rows = rows_for(list(map(Path, folders)), *inputs, options.size, overrides)
    return _show(runner.run(rows, "score", options.out, options.force), options.out)


def _list(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run list", description="Lists the installed plugins.")
    parser.add_argument("--json", action="store_true", help="with their weights and terms")
    options = parser.parse_args(arguments)

    from sys_core.registry import components

    found = sorted(components(), key=lambda component: (component.kind, component.name))
    if options.json:
        keys = ("kind", "name", "target", "summary", "weights", "terms")
        print(json.dumps([{key: getattr(c, key) for key in keys} for c in found], indent=1))
    else:
        print("\n".join(f"{c.kind:<17} {c.name:<16} {c.summary}" for c in found))
    return 0


COMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "stylize": media.stylize_command,
    "retarget": media.retarget_command,
    "faces": media.faces_command,
    "prepare": media.prepare_command,
    "augment": media.augment_command,
    "train": lambda arguments: _experiment(arguments, measure=False),
    "score": _score,
    "list": _list,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 2 bad input or config, 1 any other failure."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments in ([], ["-h"], ["--help"]):
        print(OVERVIEW)
        return 0 if arguments else 2
    log, handler = logging.getLogger("sys_core"), logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        if arguments[0] in COMMANDS:
            return COMMANDS[arguments[0]](arguments[1:])
        return _experiment(arguments)
    except (UserError, OSError) as error:
        print(f"sys-run: {' '.join(str(error).split())}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        print("sys-run: stopped. The same command goes on from what was saved.", file=sys.stderr)
        return 130
    finally:
        log.removeHandler(handler)
