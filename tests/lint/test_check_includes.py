"""The checker of includes, on made-up trees."""

import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).parents[2] / "tools/check_includes.py"

CLEAN = {
    "daemon/main.c": ["infeed/a/one.h", "base/text.h", "proto/generated.h"],
    "infeed/a/one.c": ["infeed/a/one.h", "two.h", "infeed/b/three.h"],
    "infeed/a/one.h": ["base/text.h"],
    "infeed/a/two.h": [],
    "infeed/a/inner/four.h": ["infeed/a/two.h"],
    "infeed/b/three.h": [],
    "infeed/c/five.h": [],
    "base/text.h": [],
}


def check(root: Path, tree: dict[str, list[str]]) -> tuple[int, str]:
    for name, includes in tree.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        lines = [f'#include "{each}"' for each in includes]
        (root / name).write_text("\n".join([*lines, '// #include "daemon/main.c"']))
    result = subprocess.run([sys.executable, CHECKER, root], capture_output=True, text=True, check=False)
    return result.returncode, result.stderr


def test_a_clean_tree_passes(tmp_path: Path) -> None:
    assert check(tmp_path, CLEAN) == (0, "")


def test_an_empty_tree_fails(tmp_path: Path) -> None:
    status, said = check(tmp_path, {})
    assert status == 1
    assert "has no C file" in said


@pytest.mark.parametrize(
    ("added", "problem"),
    [
        ({"base/text.c": ["infeed/a/two.h"]}, "base/text.c:1 includes infeed/a/two.h, but"),
        ({"base/text.c": ["../infeed/a/two.h"]}, "base/text.c:1 includes infeed/a/two.h, but"),
        ({"infeed/a/two.c": ["one.h"]}, "modules: infeed/a/one -> infeed/a/two -> infeed/a/one"),
        ({"infeed/b/six.c": ["infeed/a/two.h"]}, "folders: infeed/a -> infeed/b -> infeed/a"),
        ({"infeed/b/six.c": ["infeed/a/inner/four.h"]}, "folders: infeed/a -> infeed/b -> infeed/a"),
        ({"infeed/a/six.c": ["inner/four.h"]}, "folders: infeed/a/inner -> infeed/a/* -> infeed/a/inner"),
        (
            {"infeed/b/six.c": ["infeed/c/five.h"], "infeed/c/seven.c": ["infeed/a/two.h"]},
            "folders: infeed/a -> infeed/b -> infeed/c -> infeed/a",
        ),
    ],
    ids=["upward", "relative", "modules", "folders", "through a subfolder", "parent and child", "three"],
)
def test_one_fault_gives_one_problem(tmp_path: Path, added: dict[str, list[str]], problem: str) -> None:
    status, said = check(tmp_path, CLEAN | added)
    headings = [line for line in said.splitlines() if not line.startswith(" ")]
    assert (status, len(headings)) == (1, 1)
    assert problem in headings[0]
    assert all(f"{name}:1 includes" in said for name in added)


def test_every_cycle_is_reported_in_one_run(tmp_path: Path) -> None:
    _, said = check(tmp_path, CLEAN | {"infeed/a/two.c": ["one.h"], "base/x.h": ["y.h"], "base/y.h": ["x.h"]})
    assert said.count("a cycle of modules") == 2
