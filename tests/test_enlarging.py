import pytest
import torch

from sys_core import SAMPLES
from sys_core.enlarging import enlarged, resized
from sys_core.media import read

SOURCE = read(SAMPLES / "test/photo/collins.jpg")[1].expand(3, -1, -1)
SEEN = resized(SOURCE, 128, 128)


@pytest.mark.parametrize("style", [lambda x: x, lambda x: 0.8 - 0.6 * x])
def test_a_change_of_tone_comes_out_much_as_at_full_size(style):
    wanted, output = style(SOURCE), style(SEEN)
    ours, plain = enlarged(output, SEEN, SOURCE), resized(output, 256, 256)
    assert (ours - wanted).norm() < 0.4 * (plain - wanted).norm()


def test_what_a_style_wiped_out_does_not_come_back():
    flat = torch.full_like(SEEN, 0.7)
    torch.testing.assert_close(enlarged(flat, SEEN, SOURCE), torch.full_like(SOURCE, 0.7))
