"""The studio's controls."""

import functools
import html
from collections.abc import Callable, Iterator
from typing import Any

import gradio as gr

from sys_core import SAMPLES, UserError
from sys_core.studio.workshop import Made, Workshop

FIRST_PORTRAIT = SAMPLES / "whole/mona_lisa.jpg"
MOST_COMPARED = 4
HEIGHT = 480
CSS = ".image-frame img { object-fit: contain !important } #driver video { max-height: 260px }"
PRIVATE: dict[str, Any] = {"api_visibility": "private"}
QUIET: dict[str, Any] = PRIVATE | {"show_progress": "hidden"}


def _refusal(error: UserError) -> gr.Error:
    # Gradio takes a message for HTML, and a file's name is in it.
    return gr.Error(html.escape(str(error)), duration=20, print_exception=False)


def _explained(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except UserError as error:
            raise _refusal(error) from error

    return call


def _side_by_side(labels: list[str], make: Callable[[str], Made]) -> Iterator[list[Any]]:
    """Updates for the panes, as each model ends. One model's refusal does not stop the rest."""
    if not 0 < len(labels) <= MOST_COMPARED:
        raise _refusal(UserError(f"Choose from one to {MOST_COMPARED} models."))
    panes = [gr.update(value=None, visible=False)] * MOST_COMPARED
    faults = []
    for index, label in enumerate(labels):
        try:
            made = make(label)
            panes[index] = gr.update(value=str(made.path), label=made.caption, visible=True)
        except UserError as error:
            faults.append(str(error))
        yield panes
    if faults:
        raise _refusal(UserError(" ".join(dict.fromkeys(faults))))


def _picture(label: str, **options: Any) -> gr.Image:
    return gr.Image(label=label, interactive=False, type="filepath", **options)


class _DropZone:
    """It stays open for the next picture. sys-run, not the browser, decides what it can read."""

    def __init__(self, label: str, shop: Workshop, height: int, first: str | None = None) -> None:
        zone = gr.File(label=label, height=190, elem_id=label.lower().replace(" ", "-"))
        self.path = gr.State(first)
        start = first and str(shop.shown(first))
        self.shown = _picture(
            label, value=start, show_label=False, buttons=[], height=height, visible=bool(first)
        )

        def take(path: str) -> Iterator[tuple[Any, Any, Any]]:
            yield None, gr.skip(), gr.skip()
            yield None, path, gr.update(value=str(_explained(shop.shown)(path)), visible=True)

        self.dropped = zone.upload(take, zone, [zone, self.path, self.shown], **QUIET)


def _expression_tab(shop: Workshop, portrait: _DropZone, blocks: gr.Blocks) -> None:
    with gr.Row():
        with gr.Column(scale=2, min_width=220):
            sliders = [
                gr.Slider(0, 1.5, 0, step=0.05, label=name, buttons=[], elem_id=f"amount-{name}")
                for name in shop.expressions
            ]
        with gr.Column(scale=3):
            preview = _picture("Preview", height=HEIGHT, buttons=[], elem_id="preview")
            with gr.Row():
                reset, still, loop = map(gr.Button, ("Reset", "Save picture", "Save loop"))
            saved = gr.File(label="Download", interactive=False, visible=False, elem_id="saved")

    def posed(path: str, *values: float, suffix: str = "") -> str:
        amounts = dict(zip(shop.expressions, values, strict=True))
        return str(_explained(shop.posed)(path, amounts, suffix))

    inputs = [portrait.path, *sliders]
    moves = [blocks.load, *(slider.change for slider in sliders)]
    # Outside the queue, whose polling would add to every move of a slider.
    gr.on(moves, posed, inputs, preview, queue=False, trigger_mode="always_last", **QUIET)
    cleared = portrait.dropped.success(lambda: None, None, preview, **QUIET)
    cleared.then(posed, inputs, preview, **PRIVATE)
    reset.click(lambda: [0] * len(sliders), None, sliders, queue=False, **PRIVATE)
    for button, suffix in ((still, ".png"), (loop, ".gif")):

        def save(*values: Any, suffix: str = suffix) -> Any:
            return gr.update(value=posed(*values, suffix=suffix), visible=True)

        button.click(save, inputs, saved, **PRIVATE)


def _restyle_tab(shop: Workshop, portrait: _DropZone) -> None:
    labels = shop.labels("stylize")
    names = list(dict.fromkeys(name for x in labels for name in shop.offers[x].domains))
    with gr.Row():
        with gr.Column(scale=3):
            domain = gr.Radio(names, value=next(iter(names), None), label="Domain")
            models = gr.CheckboxGroup(labels, value=labels[:1], label="Models, side by side")
            strength = gr.Slider(0, 1, 1, step=0.05, label="Strength", buttons=[])
        with gr.Column(scale=1, min_width=200):
            style = _DropZone("Or a style picture", shop, 160)
    # A domain and a style picture each put the other away.
    style.dropped.success(lambda: None, None, domain, **QUIET)
    domain.input(lambda: (None, gr.update(visible=False)), None, [style.path, style.shown], **QUIET)
    start = gr.Button("Restyle", variant="primary")
    with gr.Row(elem_id="restyled"):
        panes = [
            _picture("", visible=False, height=HEIGHT, buttons=["download", "fullscreen"])
            for _ in range(MOST_COMPARED)
        ]

    def restyle(path: str, chosen: list[str], *look: Any) -> Iterator[list[Any]]:
        yield from _side_by_side(chosen, lambda label: shop.restyled(path, label, *look))

    start.click(
        restyle, [portrait.path, models, domain, style.path, strength], panes,
        show_progress_on=[domain, *panes], **PRIVATE,
    )  # fmt: skip


def _drive_tab(shop: Workshop, portrait: _DropZone) -> None:
    labels = shop.labels("retarget")
    with gr.Row():
        driver = gr.Video(
            label="Driver", sources=["upload", "webcam"], include_audio=True,
            buttons=[], elem_id="driver",
        )  # fmt: skip
        models = gr.CheckboxGroup(labels, value=labels[:1], label="Models, side by side")
    start = gr.Button("Animate", variant="primary")
    with gr.Row(elem_id="driven"):
        panes = [
            gr.Video(
                visible=False, interactive=False, height=HEIGHT, buttons=["download"], loop=True
            )
            for _ in range(MOST_COMPARED)
        ]

    def drive(path: str, chosen: list[str], clip: str | None) -> Iterator[list[Any]]:
        yield from _side_by_side(chosen, lambda label: shop.driven(path, label, clip))

    start.click(
        drive, [portrait.path, models, driver], panes, show_progress_on=[models, *panes], **PRIVATE
    )


def page(shop: Workshop) -> gr.Blocks:
    with gr.Blocks(title="sys-run studio", analytics_enabled=False, fill_width=True) as blocks:
        gr.Markdown(
            "## sys-run studio\nPictures stay on this machine. Results are marked as synthetic; "
            "use only faces of people who would agree."
        )
        with gr.Row():
            with gr.Column(scale=1, min_width=260):
                portrait = _DropZone("Portrait", shop, 300, str(FIRST_PORTRAIT))
            with gr.Column(scale=4), gr.Tabs():
                with gr.Tab("Expression"):
                    _expression_tab(shop, portrait, blocks)
                with gr.Tab("Style"):
                    _restyle_tab(shop, portrait)
                with gr.Tab("Drive"):
                    _drive_tab(shop, portrait)
    return blocks
