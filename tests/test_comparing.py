"""Paired differences, seeds, floors, breakdowns and the choice of a checkpoint."""

import json
import xml.dom.minidom
from pathlib import Path

import numpy as np
import pytest
import torch
import toys
from PIL import Image
from scipy import stats

from sys_core.experiment.intervals import difference, is_real, over_seeds
from sys_core.experiment.plan import plan
from sys_core.experiment.statistics import Sample, real_floor, summarize
from sys_plugins.metrics.distribution import frechet_distance

AMOUNTS = {"a": {"model.amount": 0.5}, "b": {"model.amount": 0.52}, "c": {"model.amount": 0.5}}


def summary(values):
    sample = Sample(torch.tensor(values), range(len(values)), [None] * len(values))
    return summarize({"d": sample}, lambda rows, _: float(rows.mean()))


def bounds(result):
    return pytest.approx((result["low"], result["high"]))


def change(row):
    return row["metrics"]["toys:Change"]


def text(name):
    return Path("out", name).read_text("utf-8")


def test_a_difference_has_the_paired_t_interval():
    rng = np.random.default_rng(0)
    first = rng.normal(size=9)
    second = first + rng.normal(0.004, 0.002, 9)
    gap = difference(summary(second), summary(first))
    assert tuple(stats.ttest_rel(second, first).confidence_interval()) == bounds(gap)
    assert is_real(gap)
    assert summary(first)["high"] > summary(second)["value"]


def test_equal_methods_are_told_apart_about_once_in_twenty():
    rng = np.random.default_rng(0)
    trials = rng.normal(size=(200, 1, 25)) + 0.1 * rng.normal(size=(200, 2, 25))
    assert 2 <= sum(is_real(difference(*map(summary, pair))) for pair in trials) <= 18


def test_seeds_alone_give_students_and_welchs_intervals():
    ours, theirs = [1.0, 1.4, 0.9], [2.0, 1.1, 1.7, 2.6]
    a, b = (over_seeds([summary([x] * 5) for x in values]) for values in (ours, theirs))
    assert tuple(stats.ttest_1samp(ours, 0).confidence_interval()) == bounds(a)
    welch = stats.ttest_ind(ours, theirs, equal_var=False).confidence_interval()
    assert tuple(welch) == bounds(difference(a, b))


def test_the_floor_is_what_a_perfect_method_scores_at_that_size():
    rng = torch.Generator().manual_seed(0)
    real, perfect = torch.randn(2, 60, 40, generator=rng, dtype=torch.float64)

    def floor(rows):
        return real_floor([Sample(rows, (), (), real)], frechet_distance, lambda x: x)

    assert floor(perfect)["sizes"] == [(30, 30)]
    assert floor(perfect[:10])["sizes"] == [(10, 50)]
    assert floor(perfect)["outputs"] == pytest.approx(floor(perfect)["real"], rel=0.1)
    assert floor(perfect + 1)["outputs"] == pytest.approx(floor(perfect)["real"] + 40, rel=0.1)


def test_bold_marks_only_real_differences(experiment, rows):
    a, b, c = map(change, rows(experiment(variants=AMOUNTS)).values())
    assert a["difference"] is None
    assert b["difference"]["value"] == pytest.approx(b["value"] - a["value"])
    assert b["low"] < a["value"] < b["value"]
    assert c["difference"] == {"value": 0, "low": 0, "high": 0}
    assert not any(x["best"] for x in (a, b, c))  # a and c tie
    assert [line[2] for line in text("table.md").splitlines() if "**" in line] == ["b"]

    rows(experiment(variants={name: AMOUNTS[name] for name in "ba"}))
    assert f"| a | none | **{a['value']:.3f}**" in text("table.md")
    assert rf"a & none & \textbf{{{a['value']:.3f}}}" in text("table.tex")
    assert f"<strong>{a['value']:.3f}</strong>" in text("report.html")


def test_rows_on_other_pairs_get_no_difference(experiment, rows):
    table = rows(experiment(variants={"a": {}, "b": {"seed": 1, "model.amount": 1}}))
    assert [(change(x)["difference"], change(x)["best"]) for x in table.values()] == [(None, 0)] * 2


def test_a_new_row_is_the_only_work(experiment, rows):
    variants = {"taught": {"model": "toys:Tint", "train.steps": 3}, "a": {}}
    before = rows(experiment(variants=variants))
    toys.calls.clear()
    after = rows(experiment(variants=variants | {"new": {"model.amount": 0.1}}))
    pairs = after["new"]["data"]["pairs"]
    assert (toys.calls["built"], toys.calls["measured"], toys.calls["steps"]) == (1, pairs, 0)
    assert change(after["a"])["difference"] == change(before["a"])["difference"]
    assert change(after["new"])["difference"]["low"] is not None


def test_seeds_repeat_training_on_the_same_pairs(experiment, rows):
    file = experiment(variants={"taught": {"model": "toys:Tint", "train.steps": 2}, "plain": {}})
    singles = [change(rows(file, f"seeds=[{seed}]")["taught"])["value"] for seed in range(3)]
    toys.calls.clear()
    table = rows(file, "seeds=3")
    assert not toys.calls
    assert len(set(singles)) == 3
    assert change(table["taught"])["seeds"] == singles
    assert change(table["taught"])["value"] == pytest.approx(np.mean(singles))
    assert "seeds" not in change(table["plain"])
    assert "2 steps from scratch, 3 seeds" in text("table.md")
    assert len({x.read_bytes() for x in Path("out/models").rglob("model.safetensors")}) == 3


def test_the_best_checkpoint_is_chosen_on_pictures_of_its_own(experiment, rows, sys_run):
    best = {"by": "toys:Boldness", "every": 20, "holdout": 0.3}
    train = {"steps": 50, "learning_rate": 0.02, "best": best}
    file = experiment(model="toys:Tint", train=train, metrics=["toys:Change", "toys:Boldness"])
    (row,) = plan(file, [])
    sets = row.training.paths, row.validation.faces.paths, row.protocol.faces.paths
    assert list(map(len, sets)) == [10, 6, 4]
    assert len(set().union(*sets)) == 20
    toys.calls.clear()
    (done,) = rows(file).values()
    curve = {x["steps"]: change(x)["value"] for x in done["training"]["checks"]}
    assert (list(curve), toys.calls["steps"]) == ([20, 40, 50], 50)
    assert done["training"]["steps"] == max(curve, key=curve.get) < 50
    assert "best of 50" in text("table.md")
    assert "steps" in text("plots/training.svg")
    assert sys_run("train", file, "-o", "alone").status == 0
    kept, alone = (next(Path(x).glob("models/*/model.safetensors")) for x in ("out", "alone"))
    assert kept.read_bytes() == alone.read_bytes()
    sys_run(file, "train.best.by=kid").refused("train.best.by", "toys:Change")


def test_content_by_style_is_each_source_domain_on_its_own(experiment, rows):
    (row,) = rows(experiment(), "data.by_source=true", "model.amount=1").values()
    pairs = plan(experiment(), [])[0].protocol.pairs
    own = [x for x in pairs if (x.source.parent.name, x.domain) == ("dark", "light")]
    pixels = [[np.asarray(Image.open(x)) / 255 for x in (p.source, p.reference)] for p in own]
    wanted = np.mean([np.abs(source - style.mean((0, 1))).mean() for source, style in pixels])
    cell = change(row)["by_source"]["dark"]["domains"]["light"]
    assert cell["value"] == pytest.approx(wanted, abs=1e-3)
    assert "| Source | dark | light | Mean | In top 3 |" in text("domains.md")
    assert f"{cell['value']:.3f}" in text("domains.md")


def test_the_worst_case_is_the_largest_error(experiment, rows):
    (row,) = rows(experiment()).values()
    (listed,) = json.loads(text("pairs.json"))["pairs"].values()

    def error(pair):
        files = Path("faces", pair["source"]), Path(row["pictures"], pair["picture"])
        source, output = (np.asarray(Image.open(x)) / 255 for x in files)
        return np.abs(source - output).mean()

    assert f"{change(row)['worst'][0]['pair']}.png" == max(listed, key=error)["picture"]
    assert Image.open("out/grids/worst-toys_Blend.jpg").size == (9 * 128, 128)


def test_sweeps_and_times_are_drawn_with_names_as_text(experiment, rows):
    name = r"_$\x{$ <b>画"
    rows(experiment(variants={name: {}}, sweep={"model.amount": [0.2, 0.9]}))
    for file, label in (("sweep-model.amount", "model.amount"), ("time", "seconds a picture")):
        drawn = xml.dom.minidom.parse(f"out/plots/{file}.svg").getElementsByTagName("text")
        words = [node.firstChild.data for node in drawn]
        assert label in words
        assert any(word.startswith(name) for word in words)
    rows(experiment())
    assert not list(Path("out/plots").iterdir())


def test_a_skipped_row_is_marked_and_needs_nothing(experiment, rows, sys_run):
    lacking = {"model": {"type": "adain", "weights": "lost"}, "skip": "no weights here"}
    file = experiment(variants={"a": {}, "b": lacking})
    assert list(rows(file)) == ["a"]
    assert "| b | not run |" in text("table.md")
    assert "b was not run: no weights here" in text("table.md")
    sys_run(file, "variants.b.skip=null").refused("lost")


@pytest.mark.parametrize("seeds", ["0", "[]", "[1, 1]", "many", "true"])
def test_bad_seeds_are_refused(sys_run, experiment, seeds):
    sys_run(experiment(), f"seeds={seeds}").refused("seeds is", "a list of different")
