"""Experiment files as people type them."""

import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from sys_core import UserError
from sys_core.config import parse_overrides, read_rows
from sys_core.yaml_text import read_yaml

CLEAN = """\
data: {root: faces, size: 64}
train:
  learning_rate: 0.0001
variants:
  é:
    seed: 1
"""


def read(text, *overrides):
    Path("e.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_rows(Path("e.yaml"), parse_overrides(overrides))


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("0.0001", "1e-4"),
        CLEAN.replace("0.0001", "1.E-4 \t# a tab"),
        CLEAN.replace("seed: ", "seed:\t"),
        f"---\n{CLEAN}...\n",
    ],
)
def test_a_file_as_it_was_saved_equals_the_clean_one(typed):
    assert read(typed) == read(CLEAN)


def test_names_stay_as_they_were_typed():
    names = ["no", "off", "0.5", "0.50", "1e-4", "007", "null", "~", "2027-01-04", "1:30", "${x}"]
    text = "variants:\n" + "".join(f"  {name}:\n" for name in names)
    rows = read(f"data: {{root: 010, sources: [no, 007]}}\n{text}", "variants.0.5.seed=3")
    assert [row.name for row in rows] == names
    assert [row.tree.get("seed") for row in rows[2:4]] == [3, None]
    assert rows[0].tree["data"] == {"root": str(Path("010").absolute()), "sources": ["no", "007"]}
    assert read("", "data.targets=[yes, 1.10]")[0].tree["data"]["targets"] == ["yes", "1.10"]


def test_paths_are_the_files_own_from_any_folder_and_may_begin_with_a_tilde(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    Path("${...}/m").mkdir(parents=True)
    read("data: {root: ~/faces, real: ~draft}\ntrain: {data: ../t}\nmodel: {weights: '${...}/m'}")
    os.chdir("${...}")
    (row,) = read_rows(Path("../e.yaml"), parse_overrides(["train.extra={photo: here}"]))
    found = [
        *row.tree["data"].values(),
        row.tree["train"]["data"],
        row.tree["train"]["extra"]["photo"],
    ]
    wanted = ["home/faces", "~draft", "../t", "${...}/here"]
    assert [Path(x).resolve() for x in found] == [(tmp_path / x).resolve() for x in wanted]
    assert row.tree["model"] == {"weights": "${...}/m"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("data:\n  size: 64\n  root: a\n  size: 128\n", ["data.size is a duplicate", "2 and 4"]),
        ("variants: {0.5: {}, '0.5': {}}", ["variants.0.5 is a duplicate"]),
        ("data:\n\troot: x\n", ["line 2", "not tabs"]),
        ("data: {root: é}".encode("latin-1"), ["not UTF-8"]),
        ("seed: !!python/object/apply:os.getpid []", ["not valid YAML"]),
        ("a: &a [*a]", ["line 1"]),
        ("seed: 1\n---\nseed: 2", ["line 2", "another document"]),
        ("variants: {a: {seed: '${vars.x}'}}", ["row a", "seed", "vars.x"]),
        ("vars: {a: '${vars.b}', b: '${vars.a}'}", ["vars."]),
        ("train: {learning_rate: 1e-4x}", ["train.learning_rate"]),
    ],
)
def test_a_mistake_names_the_file_and_the_place(sys_run, text, words):
    Path("e.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    sys_run("e.yaml").refused("e.yaml", *words)


texts = st.text(st.characters(categories=["L", "N", "P", "Zs"]), max_size=8)
leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts


@given(st.recursive(leaves, lambda x: st.lists(x) | st.dictionaries(texts, x), max_leaves=12))
def test_what_pyyaml_writes_with_quotes_is_read_back(tree):
    text = yaml.safe_dump({"it": tree}, default_style='"')
    assert read_yaml(text, lambda _: False) == {"it": tree}


@given(st.text("ab:-[]{}&*?|>'\"#,\n\t 1.e", max_size=24))
def test_any_text_is_read_or_refused(text):
    try:
        tree = read_yaml(text, lambda _: False)
    except UserError as error:
        assert str(error).endswith(".")
    else:
        assert type(tree) is type(yaml.load(text, yaml.CSafeLoader)) or "e" in text
