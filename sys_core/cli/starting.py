"""The commands that people start with: `init`, `new-plugin` and `studio`."""

from collections.abc import Sequence
from pathlib import Path

from sys_core.cli.parser import Parser
from sys_core.paths import as_path


def init_command(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run init", description="Writes the shipped experiments and samples.")
    parser.add_argument("folder", nargs="?", type=as_path, default=Path(), help="(the working one)")
    parser.add_argument("--force", action="store_true", help="replace files that differ")
    options = parser.parse_args(arguments)

    from sys_core.outputs import write_files
    from sys_core.project import PROJECT, experiment_files

    files = {path: (PROJECT / path).read_bytes() for path in experiment_files()}
    write_files(options.folder, files, options.force)
    print(f"Wrote {len(files)} files. Next: sys-run {options.folder / 'ablation.yaml'}")
    return 0


def new_plugin_command(arguments: Sequence[str]) -> int:
    from sys_core.scaffolding import KINDS, new_plugin

    parser = Parser("sys-run new-plugin", description="Writes a plugin's package, with its tests.")
    parser.add_argument("name", help="what configs will call it, such as sepia")
    parser.add_argument("--kind", required=True, choices=KINDS, metavar="KIND", help="%(choices)s")
    parser.add_argument("-o", "--out", type=as_path, help="the package's folder (NAME)")
    options = parser.parse_args(arguments)
    new_plugin(options.name, options.kind, folder := options.out or Path(options.name))
    print(f'{folder}\nNext, in that folder: pip install -e ".[test]", then pytest')
    return 0


def studio_command(arguments: Sequence[str]) -> int:
    parser = Parser("sys-run studio", description="Opens the studio, for this machine only.")
    parser.add_argument("--port", type=int, help="(the first free one from 7860)")
    parser.add_argument(
        "--with", dest="models", action="append", default=[], metavar="MODEL",
        help="also offer a trained model or a module:Class; may be repeated",
    )  # fmt: skip
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    options = parser.parse_args(arguments)

    from sys_core.extras import need_extra

    need_extra("studio", "`sys-run studio`")
    from sys_core.studio.server import serve

    serve(options.models, options.port, not options.no_browser)
    return 0
