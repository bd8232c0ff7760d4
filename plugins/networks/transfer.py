"""The base of style transfers whose work on one picture serves every pair that it is in."""

from torch import Tensor

from sys_core import Generator, StyleTransfer


class EncodedTransfer(Generator, StyleTransfer):
    """A Generator as well as a StyleTransfer, so that the core encodes each picture once."""

    def transfer(self, content: Tensor, style: Tensor) -> Tensor:
        return self.generate(self.encode_source(content), self.encode_reference(style), ())
