"""CI cannot pass by leaving tests out."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support import PATIENCE_S, ROOT, write_files

SKIPPING = b"""
import pytest

@pytest.fixture(scope="module")
def server():
    pytest.skip("no server")

def test_passes(): pass
def test_expected(): pytest.skip("this CPU has no neon")
def test_part_of_an_expected_reason(): pytest.skip("this CPU")
def test_no_reason(): pytest.skip()
def test_fixture(server): pass
@pytest.mark.skipif(True, reason="marked")
def test_mark(): pass
@pytest.mark.xfail
def test_xfail(): assert False
"""
FILES = {
    "test_skipping.py": SKIPPING,
    "test_import.py": b"import pytest\npytest.importorskip('absent')",
    "test_empty.py": b"",
    "test_no_cases.py": b"import pytest\n@pytest.mark.parametrize('x', [])\ndef test_x(x): pass",
}


def attempt(command, strict, **environment):
    environment = {**os.environ, "INFEEDD_STRICT_SKIPS": strict, "MAKEFLAGS": "", **environment}
    options = {"capture_output": True, "text": True, "timeout": PATIENCE_S}
    return subprocess.run(command, cwd=ROOT, env=environment, check=False, **options)


@pytest.mark.parametrize("strict", ["", "1"])
def test_pytest_fails_what_is_empty_and_in_ci_what_skips(tmp_path, strict):
    command = [sys.executable, "-m", "pytest", "-c", "pytest.ini", "--rootdir", tmp_path]
    command += ["--continue-on-collection-errors", "--junit-xml", tmp_path / "report"]
    assert attempt([*command, write_files(tmp_path, FILES)], strict).returncode == 1
    outcomes = {
        case.get("name").removeprefix("test_"): [child.tag.replace("error", "failure") for child in case]
        for case in ElementTree.parse(tmp_path / "report").iter("testcase")
    }
    unexpected = ["part_of_an_expected_reason", "no_reason", "fixture", "mark", "xfail", "import"]
    assert outcomes == {
        "passes": [],
        "expected": ["skipped"],
        "empty": ["failure"],
        "no_cases": ["failure"],
        **{name: ["failure" if strict else "skipped"] for name in unexpected},
    }


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("tools/install-packages test", "not Debian"),
        ("tools/unpack-packages prometheus {folder}", "not Debian"),
        ("tools/install-conda-packages s3 {folder}/s3 {folder}/stamp", "no micromamba"),
        ("tests/cluster/only-loopback true", "no network namespace"),
        ("make BUILD={folder} {folder}/go/bin/fake-gcs-server", "emulator"),
        ("make BUILD={folder} VENV={folder} -o {folder}/infeedd -o {folder}/has-test chaos", "chaos"),
    ],
)
def test_a_step_whose_program_is_missing_fails_only_in_ci(tmp_path, command, reason):
    for name in ("dirname", "find", "grep", "id", "make", "nproc", "sed", "true", "uname"):
        (tmp_path / name).symlink_to(shutil.which(name))
    (tmp_path / "packages-system").touch()
    command = command.format(folder=tmp_path).split()
    lenient, strict = (attempt(command, setting, PATH=str(tmp_path)) for setting in ("", "1"))
    assert lenient.returncode == 0, lenient.stderr
    assert reason in lenient.stdout.rpartition("Skipped: ")[2]
    assert strict.returncode != 0
    assert reason in strict.stderr.partition("not in tests/expected-skips.txt: ")[2]
