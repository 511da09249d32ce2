"""What pip calls for the repository's root: `make wheel`, but without installing system packages."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path


class UnsupportedOperation(Exception):  # noqa: N818 (PEP 517 gives the name)
    pass


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise UnsupportedOperation("infeedd has no source archive; build the wheel from the repository")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    if not shutil.which("dpkg-query"):
        sys.exit(
            "infeedd's wheel is built on Debian or Ubuntu. Run `make wheel` there and install its result."
        )
    missing = subprocess.check_output(
        ["tools/install-packages", "--list", "build", "wheel"], text=True
    ).split()
    if missing:
        sudo = "sudo " if os.geteuid() else ""
        sys.exit(
            "Building infeedd needs some system packages. Run this, then pip again:\n\n"
            f"    {sudo}apt-get update && {sudo}apt-get install --yes {' '.join(missing)}\n"
        )
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.call(["make", "wheel", f"DIST={folder}", f"WHEEL_PYTHON={sys.executable}"]):
            sys.exit("`make wheel` failed; the cause is above.")
        (wheel,) = Path(folder).iterdir()
        shutil.move(wheel, Path(wheel_directory, wheel.name))
    return wheel.name
