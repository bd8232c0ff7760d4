"""Virtual environments that borrow this one's libraries, so that making one downloads nothing."""

import os
import shutil
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

LEFT_OUT = shutil.ignore_patterns(
    ".*", "data", "runs", "build", "dist", "*.egg-info", "__pycache__"
)


class Environment:
    def __init__(self, folder, with_checkout=True):
        self.folder = folder
        venv.create(root := folder / "venv")
        paths = sysconfig.get_paths("venv", {"base": root, "platbase": root})
        self.scripts, self.packages = Path(paths["scripts"]), Path(paths["purelib"])
        # Only addsitedir follows the files that lead to an editable install.
        line = "import site; site.addsitedir({!r})\n" if with_checkout else "{}\n"
        (self.packages / "borrowed.pth").write_text(
            "".join(map(line.format, site.getsitepackages()))
        )

    def copy_of(self, source):
        return shutil.copytree(source, self.folder / source.name, ignore=LEFT_OUT)

    def pip(self, command, *arguments):
        offline = ["--no-deps", "--no-build-isolation", "--no-index"]
        return self.run("python", "-m", "pip", command, *offline, *arguments)

    def install(self, *packages):
        self.pip("install", "--ignore-installed", *packages)

    def run(self, program, *arguments):
        bare = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "DISPLAY")}
        command = [self.scripts / program, *arguments]
        done = subprocess.run(command, env=bare, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done
