"""The `sys-run` command. Each subcommand imports what it needs, so that help comes at once."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sys_core.cli import media, starting
from sys_core.cli.listing import list_command
from sys_core.cli.parser import Parser
from sys_core.errors import UserError, suggest
from sys_core.paths import as_path
from sys_core.project import experiment_files

OVERVIEW = """\
usage: sys-run EXPERIMENT.yaml [key=value ...] [--out DIR] [--dry-run] [--jobs N | --slurm]
       sys-run stylize INPUT (--style PICTURE | --domain NAME) [--with MODEL] [key=value ...] -o OUT
       sys-run retarget PORTRAIT (--driver PICTURE_OR_VIDEO | --expression NAME) [...] -o OUT
       sys-run learn FOLDER [--domain NAME] [--with MODEL] -o NEW_MODEL
       sys-run faces INPUT [--json] [-o OVERLAY]
       sys-run prepare FOLDER -o DATA_SET
       sys-run augment DATA_SET --styles FOLDER [--with MODEL] [key=value ...] -o OUT
       sys-run train [EXPERIMENT.yaml] [key=value ...] [--out DIR] [--dry-run]
       sys-run score FOLDER ... [--sources DIR] [--references DIR] [--real DIR] [metrics=[...]]
       sys-run list [NAME] [--json]
       sys-run cache [--clear]
       sys-run init [FOLDER]
       sys-run new-plugin NAME --kind KIND
       sys-run studio

Restyles faces across visual domains, makes portraits move, and runs ablations as config swaps.
Add --help to any of these for its options."""


def _experiment_parser(prog: str, description: str, words: str) -> Parser:
    parser = Parser(prog, description=description)
    parser.add_argument("words", nargs="*", metavar="FILE key=value", help=words)
    parser.add_argument("-o", "--out", type=as_path, help="folder for the results (runs/NAME)")
    parser.add_argument("--dry-run", action="store_true", help="check and print the plan only")
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--jobs", type=int, default=1, metavar="N", help="rows at once, a GPU each")
    where.add_argument("--slurm", action="store_true", help="a job a row; see the key `slurm`")
    parser.add_argument(
        "--tensorboard", action="store_true", help="log training in OUT/tensorboard"
    )
    return parser


def _experiment(arguments: Sequence[str], measure: bool = True) -> int:
    if measure:
        parser = _experiment_parser("sys-run", "Runs an experiment.", "the file, then overrides")
        parser.add_argument(
            "--export", type=as_path, metavar="DIR", help="only write the pairs, for another tool"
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
        remedy = suggest(file, nearby)
        if file in experiment_files():
            remedy = "`sys-run init` writes the shipped ones here."
        raise UserError(f"{file} is not a command or an experiment file. {remedy}")
    if measure and not file:
        parser.error("Give an experiment file")

    from sys_core.config import parse_overrides
    from sys_core.experiment import exchange, plan, runner
    from sys_core.experiment.launching import Launch

    launch = Launch(options.jobs, options.slurm, options.tensorboard)
    rows = plan.plan(file, parse_overrides(words), measure)
    title = file.stem if file else "train"
    out = options.out or Path("runs") / title
    if options.dry_run:
        print("\n".join(row.describe() for row in rows))
        return 0
    if measure and options.export:
        count = exchange.export(rows, options.export, options.force)
        print(f"{count} pairs: {options.export / exchange.MANIFEST}")
        return 0
    if not measure:
        folders = runner.train(rows, out, options.force, launch)
        print("\n".join(f"{name}: {folder or 'failed'}" for name, folder in folders.items()))
        return int(None in folders.values())
    return _show(runner.run(rows, title, out, options.force, launch), out)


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
    parser.add_argument(
        "--sources", type=as_path, help="the inputs or true frames, named as outputs"
    )
    parser.add_argument("--references", type=as_path, help="the styles or drivers likewise, or one")
    parser.add_argument("--real", type=as_path, help="real pictures, for FID and KID")
    parser.add_argument("--size", type=media.size_of, help="measure central squares of this size")
    parser.add_argument(
        "-o", "--out", type=as_path, default=Path("runs/score"), help="(runs/score)"
    )
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")
    options = parser.parse_intermixed_args(arguments)
    folders = [word for word in options.words if "=" not in word or Path(word).is_dir()]
    if not folders:
        parser.error("Give a folder of outputs")

    from sys_core.settings import SMALLEST_SCORED

    if options.size is not None and options.size < SMALLEST_SCORED:
        parser.error(f"--size must be at least {SMALLEST_SCORED}")

    from sys_core.commands.score import rows_for
    from sys_core.config import parse_overrides
    from sys_core.experiment import runner

    overrides = parse_overrides([word for word in options.words if word not in folders])
    inputs = options.sources, options.references, options.real
    rows = rows_for(list(map(as_path, folders)), *inputs, options.size, overrides)
    return _show(runner.run(rows, "score", options.out, options.force), options.out)


def _cache(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run cache", description="Says how much is stored, and where.")
    parser.add_argument("--clear", action="store_true", help="empty the cache; models stay")
    options = parser.parse_args(arguments)

    from sys_core.commands import cache

    print(cache.clear() if options.clear else cache.sizes())
    return 0


COMMANDS: dict[str, Callable[[Sequence[str]], int]] = {
    "stylize": media.stylize_command,
    "retarget": media.retarget_command,
    "learn": media.learn_command,
    "faces": media.faces_command,
    "prepare": media.prepare_command,
    "augment": media.augment_command,
    "train": lambda arguments: _experiment(arguments, measure=False),
    "score": _score,
    "list": list_command,
    "cache": _cache,
    "init": starting.init_command,
    "new-plugin": starting.new_plugin_command,
    "studio": starting.studio_command,
}


def _skip_last_sweep() -> None:
    if "triton" not in sys.modules:  # it would list its unswept objects as leaks, in 26 lines
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> int:
    """Exit status: 0 done, 2 bad input or config, 1 any other failure."""
    if arguments is None:  # the process is ours
        # Sweeping torch's millions of objects, as they are imported and at the end, takes 0.5 s.
        gc.set_threshold(100_000, 50)
        atexit.register(_skip_last_sweep)
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments in ([], ["-h"], ["--help"]):
        print(OVERVIEW)
        return 0 if arguments else 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Arrows and users' names must not end a finished run on a console that lacks them.
        sys.stdout.reconfigure(errors="backslashreplace")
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
