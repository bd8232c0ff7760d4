"""`score`: folders of pictures as the rows of a table, with no model and no experiment file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sys_core import registry
from sys_core.config import read_rows
from sys_core.data import FaceSet, pictures_by_stem, pictures_in
from sys_core.errors import UserError
from sys_core.experiment.plan import check_metrics
from sys_core.experiment.protocol import Pair, Protocol
from sys_core.experiment.row import Row
from sys_core.pictures import open_picture
from sys_core.settings import Machine, Settings
from sys_core.spec import Spec

FLAT = "all"
"""The domain of a folder that has no folders of its own."""
INPUTS = {"takes_source": "--sources", "takes_reference": "--references", "takes_real": "--real"}

Named = dict[tuple[str, str], Path]
"""Pictures by domain and stem."""


def rows_for(
    folders: Sequence[Path],
    sources: Path | None,
    references: Path | None,
    real: Path | None,
    size: int | None,
    overrides: Sequence[tuple[str, Any]],
) -> list[Row]:
    for key, _ in overrides:
        if key.partition(".")[0] not in ("metrics", *Machine.model_fields):
            raise UserError(f"score takes metrics and device, not {key}.")
    settings = Settings.parse(read_rows(None, overrides)[0].tree)
    lacking = {t for t, x in zip(INPUTS, (sources, references, real), strict=True) if not x}
    metrics = _metrics(settings.metrics, lacking)
    found = [_named(folder) for folder in folders]
    # Without sources, each picture stands for its own: the intervals need to tell pairs apart.
    everything = {key: path for own in found[::-1] for key, path in own.items()}
    origins = _matched(everything, sources) if sources else everything
    styles = _matched(everything, references) if references else origins
    pairs = {key: Pair(origins[key], styles[key], key[0]) for key in sorted(everything)}
    if len(set(pairs.values())) < len(pairs):
        raise UserError(
            f"{sources} is one picture for all outputs. Give a folder, or leave it out."
        )
    if not size and any("takes_truth" in spec.traits for spec in metrics.values()):
        _check_sizes(found, origins)
    faces = FaceSet({FLAT: list(origins.values())}, size or 0)
    real_sets = _real_sets(real, [domain for domain, _ in pairs])
    protocol = Protocol(faces, FaceSet(real_sets, size or 0), list(pairs.values()), [])
    names = [folder.resolve().name for folder in folders]
    if len(set(names)) < len(names):
        names = list(map(str, folders))
    return [
        Row(
            name,
            settings,
            metrics=metrics,
            protocol=protocol,
            outputs={pairs[key]: path for key, path in own.items()},
            cropped=bool(size),
        )
        for name, own in dict(zip(names, found, strict=True)).items()
    ]


def _metrics(nodes: Sequence[Any] | None, lacking: set[str]) -> dict[str, Spec]:
    metrics = check_metrics(nodes or registry.defaults(["metric"], "score"), Path.cwd())
    if not nodes:
        return {name: spec for name, spec in metrics.items() if lacking.isdisjoint(spec.traits)}
    for name, spec in metrics.items():
        for trait in sorted(lacking.intersection(spec.traits)):
            raise UserError(f"The metric {name} needs {INPUTS[trait]}.")
    return metrics


def _domains(folder: Path) -> Mapping[str, Path]:
    if pictures_in(folder):
        return {FLAT: folder.absolute()}
    inner = (x for x in sorted(folder.absolute().iterdir()) if x.is_dir() and x.name[0] != ".")
    if not (domains := {path.name: path for path in inner if pictures_in(path)}):
        raise UserError(f"The folder {folder} has no pictures.")
    return domains


def _named(folder: Path) -> Named:
    return {
        (domain, stem): path
        for domain, own in _domains(folder).items()
        for stem, path in pictures_by_stem(own).items()
    }


def _matched(outputs: Named, place: Path) -> Named:
    """For each output the picture of its name, in its domain's folder or in a flat one."""
    if place.is_file():
        return dict.fromkeys(outputs, place.absolute())
    inputs, matched = _named(place), {}
    for (domain, stem), output in outputs.items():
        if not (path := inputs.get((domain, stem)) or inputs.get((FLAT, stem))):
            raise UserError(f"{place} has no picture called {stem}, to go with {output}.")
        matched[domain, stem] = path
    return matched


def _real_sets(folder: Path | None, domains: Sequence[str]) -> dict[str, list[Path]]:
    if not folder:
        return {domain: [] for domain in domains}
    own, sets = _domains(folder), {}
    for domain in dict.fromkeys(domains):
        if not (place := own.get(domain) or own.get(FLAT)):
            wanted = "pictures of its own" if domain == FLAT else f"folder {domain}"
            raise UserError(f"{folder} has no {wanted}. Lay it out like the outputs.")
        sets[domain] = pictures_in(place)
    return sets


def _check_sizes(found: Sequence[Named], sources: Named) -> None:
    for key, output in (item for own in found for item in own.items()):
        if open_picture(output).size != open_picture(sources[key]).size:
            raise UserError(
                f"{output} and {sources[key]} differ in size. Add --size 256 to compare their "
                "central squares."
            )
