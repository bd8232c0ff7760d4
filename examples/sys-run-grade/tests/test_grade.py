import pytest
import torch
from sys_run_grade.grade import looked_up

from sys_core import build
from sys_core.testing import check


@pytest.mark.parametrize("name", ["palette", "grade"])
def test_it_keeps_the_contract_of_its_kind(name):
    check(name)


def test_the_bands_run_from_shadows_to_highlights():
    image = torch.zeros(1, 3, 48, 48)
    image[:, 0, :24], image[:, 2, 24:] = 1, 0.5  # red is the brighter
    means = build("palette", bands=2).style(image).tokens[0, :, :3] + 0.5
    torch.testing.assert_close(means, torch.tensor([[0, 0, 0.5], [1, 0, 0]]))


def test_a_table_is_indexed_by_blue_green_and_red():
    table = torch.zeros(1, 3, 2, 2, 2)
    table[0, 1, 0, 0, 1] = 0.4  # pure red gains green
    colours = torch.tensor([[1.0, 0, 0], [0.5, 0, 0], [0, 0, 1]]).T[None, :, None]
    assert looked_up(table, colours)[0, 1, 0].tolist() == pytest.approx([0.4, 0.2, 0])
