import copy
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sys_core import INFERENCE, TRAINING, StyleEncoder
from sys_core.config import merge, parse_overrides, read_rows
from sys_core.resolve import options_of

MODEL = {"model": {"type": "a", "x": 1, "part": {"type": "b", "y": 2}}}
names = st.sampled_from("pqr")
trees = st.dictionaries(
    names, st.recursive(st.integers(), lambda inner: st.dictionaries(names, inner), max_leaves=6)
)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"model": "c"}, "c"),
        ({"model": {"type": "c"}}, {"type": "c"}),
        ({"model": {"x": 5}}, {"type": "a", "x": 5, "part": {"type": "b", "y": 2}}),
        ({"model.part.y": 7}, {"type": "a", "x": 1, "part": {"type": "b", "y": 7}}),
        ({"model.part": None}, {"type": "a", "x": 1, "part": None}),
        ({"model": "c", "model.z": 3}, {"type": "c", "z": 3}),
    ],
)
def test_names_and_types_replace_and_the_rest_merges(change, expected):
    assert merge(MODEL, change) == {"model": expected}


def test_lists_replace_unless_a_position_is_named():
    assert merge({"m": ["a", "b"]}, {"m": ["c"]}) == {"m": ["c"]}
    assert merge({"m": ["a", "b"]}, {"m.1.x": 2}) == {"m": ["a", {"type": "b", "x": 2}]}


@given(trees, trees)
def test_merging_twice_is_merging_once_and_changes_no_input(old, new):
    before = copy.deepcopy((old, new))
    assert merge(merge(old, new), new) == merge(old, new)
    assert (old, new) == before


def test_precedence_rises_from_file_to_command_to_variant_to_sweep(tmp_path):
    file = tmp_path / "e.yaml"
    file.write_text(
        "model: {a: 1, b: 1, c: 1, d: 1}\n"
        "variants: {v: {model.c: 3, model.d: 3}}\n"
        "sweep: {model.d: [4, 5]}\n"
    )
    rows = read_rows(file, parse_overrides(["model.b=2", "model.c=2"]))
    assert [row.name for row in rows] == ["v, model.d=4", "v, model.d=5"]
    assert rows[1].tree == {"model": {"a": 1, "b": 2, "c": 3, "d": 5}}
    assert rows[1].discarded == ["model.c"]


def test_paths_follow_the_file_or_the_command_that_gave_them(tmp_path):
    (folder := tmp_path / "else where").mkdir()
    file = folder / "e.yaml"
    file.write_bytes(b"\xef\xbb\xbfdata: {root: mine}\r\ntrain: {learning_rate: 1e-4}\r\n")
    (row,) = read_rows(file, parse_overrides(["train.data=[odd] ${name}"]))
    assert row.tree["data"]["root"] == str(folder / "mine")
    assert row.tree["train"] == {"learning_rate": 0.0001, "data": str(tmp_path / "[odd] ${name}")}


def test_a_type_statement_hides_neither_a_slot_nor_a_role():
    type Encoder = StyleEncoder
    type Judge = Annotated[Encoder | None, TRAINING]
    type Mode = Literal["soft", "hard"]

    class Plugin:
        def __init__(self, judge: Judge, mode: Annotated[Mode, INFERENCE] = "soft"): ...

    judge, mode = options_of(Plugin).values()
    assert (judge.kinds, judge.role) == (["style_encoder"], TRAINING)
    assert (mode.kinds, mode.role, mode.parse("hard")) == ([], INFERENCE, "hard")
