"""An argument parser whose complaints are one line, like every other refusal."""

import argparse
from typing import NoReturn

from sys_core.errors import UserError


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See `{self.prog} --help`.")
