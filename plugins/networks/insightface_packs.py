"""Where the files of insightface's model packs are kept and found."""

from sys_core import Weights


def pack_file(pack: str, name: str) -> Weights:
    source = f"{pack}.zip at https://github.com/deepinsight/insightface/releases"
    return Weights(f"{pack}/{name}", None, source, "~/.insightface/models")
