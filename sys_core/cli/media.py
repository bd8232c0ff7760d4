"""The arguments of the commands for pictures and videos."""

import argparse
import functools
import json
import re
from collections.abc import Sequence

from sys_core.cli.parser import Parser
from sys_core.paths import as_path


def _media_parser(name: str, description: str, source: str, plugin: str) -> Parser:
    parser = Parser(f"sys-run {name}", description=description)
    # Without this, argparse takes a box that begins off the picture's left edge for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    parser.add_argument("input", type=as_path, help=source)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help=f"the {plugin}'s options")
    parser.add_argument(
        "--with",
        dest="plugin",
        metavar=plugin.upper(),
        help="a plugin; a trained one's folder or repository",
    )
    parser.add_argument("--force", action="store_true", help="replace files that are not ours")
    return parser


def _add_selection(parser: Parser) -> None:
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--face", type=_face, metavar="N|all", help="1 is the largest, and the default"
    )
    which.add_argument("--box", type=_box, metavar="L,T,R,B", help="where the face is, in pixels")
    parser.add_argument("-o", "--out", type=as_path, required=True, help="a file, or a folder")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from 1 up")
    return int(text)


def size_of(text: str) -> int:
    from sys_core.settings import LARGEST_SIZE

    if (size := _count(text)) > LARGEST_SIZE:
        raise argparse.ArgumentTypeError(f"{text} is over the limit of {LARGEST_SIZE}")
    return size


def _face(text: str) -> int | str:
    return text if text == "all" else _count(text)


def _box(text: str) -> tuple[float, ...]:
    if not re.fullmatch(r"(-?\d+(\.\d*)?, *){3}-?\d+(\.\d*)?", text):
        raise argparse.ArgumentTypeError(f"{text} is not four numbers: LEFT,TOP,RIGHT,BOTTOM")
    return tuple(map(float, text.split(",")))


def _shard(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text} is not a shard such as 1/4")
    return int(index), int(count)


def stylize_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "stylize", "Restyles a face and all around it.", "a picture, a video or a folder", "model"
    )
    look = parser.add_mutually_exclusive_group(required=True)
    look.add_argument(
        "--style", type=as_path, metavar="PICTURE", help="a picture, or a folder of them for a grid"
    )
    look.add_argument("--domain", metavar="NAME", help="a domain that the model was trained on")
    parser.add_argument("--strength", type=float, default=1.0, help="from 0 (the input) to 1")
    parser.add_argument("--crop", action="store_true", help="give the aligned portrait alone")
    _add_selection(parser)
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.choosing import choose_model
    from sys_core.commands.grids import in_every_style
    from sys_core.commands.stylize import Stylize
    from sys_core.config import parse_overrides
    from sys_core.faces.selection import Selection

    edit = functools.partial(
        Stylize,
        choose_model("stylize", options.plugin, parse_overrides(options.overrides)),
        domain=options.domain,
        selection=Selection(options.face, options.box),
        crop=options.crop,
        strength=options.strength,
    )
    if options.style and options.style.is_dir():
        in_every_style(edit, options.style, options.input, options.out, options.force)
    else:
        edit(options.style).files(options.input, options.out, options.force)
    print(options.out)
    return 0


def learn_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "learn", "Adds a domain to a copy of a model.", "a folder of pictures in one style", "model"
    )
    parser.add_argument("--domain", metavar="NAME", help="its name (the folder's)")
    parser.add_argument("--photos", type=as_path, help="a folder like those that you will restyle")
    parser.add_argument("--steps", type=_count, metavar="N", help="(600, or 8 minutes)")
    parser.add_argument("-o", "--out", type=as_path, required=True, help="a folder for the model")
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.choosing import choose_model
    from sys_core.commands.learn import learn
    from sys_core.config import parse_overrides

    choice = choose_model("stylize", options.plugin, parse_overrides(options.overrides))
    print(
        learn(
            choice, options.input, options.out,
            domain=options.domain, photos=options.photos, steps=options.steps, force=options.force,
        )
    )  # fmt: skip
    return 0


def retarget_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "retarget", "Moves a portrait's face and head.", "a picture, or a folder of them", "model"
    )
    motion = parser.add_mutually_exclusive_group(required=True)
    motion.add_argument("--driver", type=as_path, help="a picture or a video of a face to follow")
    motion.add_argument("--expression", metavar="NAME", help="such as smile, laugh, wink or frown")
    parser.add_argument("--strength", type=float, help="from 0 to 2; 1 is the driver's own")
    parser.add_argument("--only", choices=["expression", "pose"], help="leave the other as it is")
    _add_selection(parser)
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.choosing import choose_model
    from sys_core.commands.retarget import Retarget
    from sys_core.config import parse_overrides
    from sys_core.faces.selection import Selection

    dials = [(key, getattr(options, key)) for key in ("strength", "only")]
    overrides = [*parse_overrides(options.overrides), *(d for d in dials if d[1] is not None)]
    Retarget(
        choose_model("retarget", options.plugin, overrides),
        options.driver,
        None if options.expression is None else {options.expression: 1},
        Selection(options.face, options.box),
    ).files(options.input, options.out, options.force)
    print(options.out)
    return 0


def faces_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "faces", "Lists faces, largest first.", "a picture, a video or a folder", "tracker"
    )
    parser.add_argument("--json", action="store_true", help="with landmarks and expression")
    parser.add_argument("-o", "--out", type=as_path, help="draw them: a file, or a folder")
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.faces import as_text, faces
    from sys_core.config import parse_overrides

    overrides = parse_overrides(options.overrides)
    found = faces(
        options.input, options.out, tracker=options.plugin, overrides=overrides, force=options.force
    )
    print(json.dumps(found) if options.json else as_text(found))
    return 0


def prepare_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "prepare", "Makes an aligned data set.", "a folder of pictures or videos", "tracker"
    )
    parser.add_argument("--size", type=size_of, default=256, help="of the crops, in pixels (256)")
    parser.add_argument(
        "--every", type=_count, default=5, metavar="N", help="keep each Nth frame (5)"
    )
    parser.add_argument("-o", "--out", type=as_path, required=True, help="a folder")
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.prepare import prepare
    from sys_core.config import parse_overrides

    prepare(
        options.input,
        options.out,
        size=options.size,
        every=options.every,
        tracker=options.plugin,
        overrides=parse_overrides(options.overrides),
        force=options.force,
    )
    print(options.out)
    return 0


def augment_command(arguments: Sequence[str]) -> int:
    parser = _media_parser(
        "augment", "Restyles a data set's frames.", "a folder that `prepare` wrote", "model"
    )
    parser.add_argument("--styles", type=as_path, required=True, help="a picture, or a folder")
    parser.add_argument("--frames", type=_count, metavar="N", help="at most N frames a clip")
    parser.add_argument("--per-clip", type=_count, metavar="N", help="only N of the styles a clip")
    parser.add_argument("--size", type=size_of, help="in pixels (that of the first frame)")
    parser.add_argument(
        "--shard",
        type=_shard,
        default=(1, 1),
        metavar="I/N",
        help="the Ith of N parts of the clips",
    )
    parser.add_argument("--dry-run", action="store_true", help="only estimate time and disk")
    parser.add_argument("-o", "--out", type=as_path, required=True, help="a folder")
    options = parser.parse_intermixed_args(arguments)

    from sys_core.commands.augment import augment
    from sys_core.config import parse_overrides

    yields = augment(
        options.input,
        options.out,
        styles=options.styles,
        model=options.plugin,
        overrides=parse_overrides(options.overrides),
        size=options.size,
        frames=options.frames,
        per_clip=options.per_clip,
        shard=options.shard,
        dry_run=options.dry_run,
        force=options.force,
    )
    for style, (kept, tried) in yields.items():
        print(f"{style}: kept {kept} of {tried} frames ({kept / tried:.0%})")
    return 0
