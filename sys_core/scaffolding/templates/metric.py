from torch import Tensor

from sys_core import Metric


class Example(Metric):
    lower_is_better = True
    meaning = "Distance of the mean colour from the reference's."
    takes_source = False

    def __init__(self, *, power: float = 2.0) -> None:
        super().__init__()
        self.power = power

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        """RGB (B, 3, H, W) in [0, 1] to a value each, or NaN. The core does the statistics."""
        return (output.mean((2, 3)) - reference.mean((2, 3))).norm(self.power, dim=1)
