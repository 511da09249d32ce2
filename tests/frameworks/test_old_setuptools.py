"""The client's description, as the setuptools 59.6 of Ubuntu 22.04 sees it: without pyproject.toml."""

import shutil
import subprocess
import sys
from importlib.metadata import Distribution

from support import ROOT


def test_the_package_is_whole_without_pyproject_toml(tmp_path):
    shutil.copytree(ROOT / "client/infeedd", tmp_path / "infeedd")
    shutil.copy(ROOT / "client/setup.cfg", tmp_path)
    build = [sys.executable, "-c", "import setuptools; setuptools.setup()", "egg_info", "build", "-b", "out"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    package = Distribution.at(tmp_path / "infeedd.egg-info")
    assert package.name == "infeedd"
    assert "grpcio>=1.49" in package.requires
    for name in ("jax/iterator.py", "v1/infeed_pb2.pyi", "py.typed"):
        assert (tmp_path / "out/lib/infeedd" / name).exists()
