"""What is timed. Nothing here imports torch: a call names a function of this package."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Call = tuple[Any, ...]
"""`module:function` and its arguments."""
Job = Callable[[Path], object]
"""What that function gives. It takes a round's folder."""

BASELINE = "baseline"
AUTHORS_SIZES: dict[str, dict[str, Any]] = {
    "adain": {"backbone": "vgg19", "width": 64},
    "adaattn": {"backbone": "vgg19", "width": 64, "key_width": None, "merge": True},
    "styleverse": {},  # experiments/paper-recipe.yaml
}
SEEDED_BASE = "seeded/stable-diffusion"
ROWS, TRAINING_STEPS = 8, 20


class Route(NamedTuple):
    name: str
    work: Call | str
    """A call, or a command line."""
    share: int = 1
    """The job is this many like pieces, of which only the first few run."""
    reruns: bool = False
    needs_peer: bool = False


class Case(NamedTuple):
    inputs: list[Call]
    routes: list[Route]
    rounds: int = 3
    once: bool = False
    """Whether the job is so long that only a route with a `share` has more rounds than one."""


def _words(options: dict[str, Any]) -> str:
    texts = {key: x if isinstance(x, str) else json.dumps(x) for key, x in options.items()}
    return shlex.join(f"{key}={text}" for key, text in texts.items())


def _experiment(settings: dict[str, Any]) -> Route:
    return Route("experiment", f"sys-run empty.yaml {_words(settings)}", reruns=True)


def _restyling(model: str, size: int, side: int, **options: Any) -> list[Route]:
    data = {"root": "0", "size": size, "sources": ["sources"], "targets": ["styles"]}
    command = f"sys-run stylize 0/sources --style 0/styles --with {model} -o out"
    return [
        Route("API", ("ours:stylize", model, options)),
        Route("command", f"{command} {_words(options)}"),
        _experiment(
            {
                "data": data | {"references": side},
                "model": {"type": model, **options},
                "metrics": [],
            }
        ),
    ]


def feed_forward(model: str, size: int, side: int) -> Case:
    return Case(
        [("inputs:seeded_vgg19",), ("inputs:pairs", size, side)],
        [
            Route(BASELINE, ("authors:restyle", model), side * side),
            Route("same network", ("ours:network", model, True)),
            Route("shipped network", ("ours:network", model, False)),
            *_restyling(model, size, side),
        ],
        rounds=4 if side == 1 else 3,
        once=side > 1,
    )


def training() -> Case:
    train = {"data.root": "0", "train.steps": TRAINING_STEPS, "train.init": "shipped"}
    return Case(
        [("inputs:seeded_vgg19",), ("inputs:pairs", 256, 10)],
        [
            Route(BASELINE, ("authors:training_step",), TRAINING_STEPS),
            Route("same network", ("ours:training_step", True), TRAINING_STEPS),
            Route("shipped network", ("ours:training_step", False), TRAINING_STEPS),
            Route("command", f"sys-run train {_words(train)}"),
        ],
    )


def diffusion(model: str, full_size: bool) -> Case:
    base, size = (SEEDED_BASE, 512) if full_size else ("pocket", 256)
    inputs: list[Call] = [*[("inputs:seeded_base",)] * full_size, ("inputs:pairs", size, 1)]
    if model == "styleinject":
        routes = _restyling(model, size, 1, base=base)
        fast: Call = ("ours:stylize", model, {"base": base, "preset": "fast"})
    else:
        options = {"base": base, "guide": None} | {"identity": "dinov2", "style": "dinov2"}
        inputs.append(("inputs:seeded_adapter", options))
        command = (
            "sys-run retarget 0/sources/0.png --driver 0/styles/0.png --with adapter -o out.png"
        )
        routes = [Route("API", ("ours:retarget", "adapter", {})), Route("command", command)]
        fast = ("ours:retarget", "adapter", {"preset": "fast"})
    routes = [Route(BASELINE, (f"stock:{model}", base)), *routes[: 1 if full_size else None]]
    return Case(inputs, [*routes, Route("API, fast", fast)], rounds=1 if full_size else 2)


def table(count: int) -> Case:
    metrics = [{"type": "fid", "minimum": 2}, "kid", "lpips"]
    rows = " ".join(f"0/rows/{row}" for row in range(ROWS))
    variants = {f"row{row}": {"precomputed": f"0/rows/{row}"} for row in range(ROWS)}
    data = {"root": "0/data", "sources": ["photo"], "targets": ["real"]}
    command = f"sys-run score {rows} --sources 0/sources --real 0/data/real"
    return Case(
        [("inputs:table", count, data)],
        [
            Route(BASELINE, ("stock:table_row",), ROWS),
            Route("API", ("ours:score", metrics)),
            Route(
                "command",
                f"{command} {_words({'metrics': metrics})}",
            ),
            _experiment({"data": data, "metrics": metrics, "variants": variants}),
        ],
        rounds=2,
        once=True,
    )


def retargeting(width: int, height: int, frames: int) -> Case:
    driver, out = ("driver.mp4", "out.mp4") if frames > 1 else ("driver.png", "out.png")
    return Case(
        [("inputs:video", width, height, frames)],
        [
            Route(BASELINE, ("authors:liveportrait_frame",), frames, needs_peer=True),
            Route("API", ("ours:animate", driver, out)),
            Route("command", f"sys-run retarget 0/portrait.png --driver 0/{driver} -o {out}"),
        ],
        rounds=2,
        once=frames > 1,
    )


def retargeting_table() -> Case:
    settings = {"task": "retarget", "data": {"root": "0/subjects"}, "metrics": ["psnr", "pose"]}
    return Case([("inputs:video", 256, 256, 100), ("inputs:subjects",)], [_experiment(settings)], 2)


def restyled_video(frames: int) -> Case:
    return Case(
        [("inputs:pairs", 256, 1), ("inputs:video", 256, 256, frames)],
        [
            Route(BASELINE, ("authors:restyle", "styleverse"), frames),
            Route("API", ("ours:stylize_video",)),
            Route("command", "sys-run stylize 0/driver.mp4 --style 0/styles/0.png -o out.mp4"),
        ],
        rounds=2,
        once=True,
    )


def starting() -> Case:
    routes = [
        Route("import torch", "-c 'import torch'", reruns=True),
        Route("--help", "sys-run --help", reruns=True),
        Route("list", "sys-run list", reruns=True),
        Route(
            "stylize",
            "sys-run stylize samples/whole/collins.jpg --domain sketch -o a.png",
            reruns=True,
        ),
        Route(
            "retarget",
            "sys-run retarget samples/whole/collins.jpg --expression smile -o b.png",
            reruns=True,
        ),
        Route("ablation.yaml", "sys-run ablation.yaml", reruns=True),
    ]
    return Case([("inputs:project",)], routes, rounds=2)


CASES = {
    "start": starting(),
    **{
        f"{model}-{job}": feed_forward(model, 256 if model == "styleverse" else 512, side)
        for model in AUTHORS_SIZES
        for job, side in (("pair", 1), ("grid", 10))
    },
    "styleverse-training": training(),
    "styleverse-video": restyled_video(300),
    "retarget-picture": retargeting(512, 512, 1),
    "retarget-512-short": retargeting(512, 512, 250),
    "retarget-512-long": retargeting(512, 512, 1500),
    "retarget-1080p": retargeting(1920, 1080, 500),
    "retarget-table": retargeting_table(),
    "table-small": table(10),
    "table-large": table(50),
    **{
        f"{model}-{name}": diffusion(model, name == "sd")
        for name in ("pocket", "sd")
        for model in ("styleinject", "sd_controlnet")
    },
}
