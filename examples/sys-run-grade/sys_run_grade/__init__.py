"""What this package offers. sys-run imports this at every start, so it imports no torch."""

from sys_core import Component, hookimpl


@hookimpl
def sys_components() -> list[Component]:
    return [
        Component(
            kind="style_encoder",
            name="palette",
            target="sys_run_grade.palette:Palette",
            summary="A picture's tones and their tints, from shadows to highlights.",
        ),
        Component(
            kind="generator",
            name="grade",
            target="sys_run_grade.grade:Grade",
            summary="Takes a reference's colours through a predicted 3D look-up table.",
            weights="none; it trains in under a minute",
            slots={"encoder": "palette"},
        ),
    ]
