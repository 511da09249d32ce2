"""Fails if an include points to a higher layer, or if folders or modules include each other in a cycle.

Usage: check_includes.py [ROOT]. A module is a .c file together with the header of the same name.
"""

import collections
import graphlib
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

# Each may include those after it.
LAYERS = ("daemon", "config", "infeed", "transforms", "base")

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


class Include(NamedTuple):
    source: Path
    line: int
    target: Path

    def __str__(self) -> str:
        return f"{self.source}:{self.line} includes {self.target}"

    def points_up(self) -> bool:
        return LAYERS.index(self.target.parts[0]) < LAYERS.index(self.source.parts[0])


def read_includes(root: Path, files: set[Path]) -> Iterator[Include]:
    for source in sorted(files):
        for number, line in enumerate((root / source).read_text().splitlines(), 1):
            if match := INCLUDE.match(line):
                # As the compiler looks: beside the file, then from the root.
                places = (Path(os.path.normpath(folder / match[1])) for folder in (source.parent, Path()))
                if target := next((place for place in places if place in files), None):
                    yield Include(source, number, target)


def modules(include: Include) -> tuple[str, str]:
    return str(include.source.with_suffix("")), str(include.target.with_suffix(""))


def folders(include: Include) -> tuple[str, str]:
    """The two folders where the paths part.

    A folder stands for everything under it, and "folder/*" for the files that lie directly in it.
    """
    ends = include.source, include.target
    depth = len(Path(os.path.commonpath([end.parent for end in ends])).parts)
    source, target = ("/".join((*end.parent.parts, "*")[: depth + 1]) for end in ends)
    return source, target


def cycles(includes: list[Include], kind: Callable[[Include], tuple[str, str]]) -> Iterator[str]:
    graph: dict[str, dict[str, Include]] = collections.defaultdict(dict)
    for include in includes:
        source, target = kind(include)
        if source != target:
            graph[source].setdefault(target, include)
    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        # Taking this cycle out brings the next one to light.
        steps = [graph[source].pop(target) for source, target in itertools.pairwise(cycle)]
        yield "\n  ".join([f"a cycle of {kind.__name__}: {' -> '.join(cycle)}", *map(str, steps)])


def problems(root: Path) -> list[str]:
    files = {path.relative_to(root) for layer in LAYERS for path in (root / layer).rglob("*.[ch]")}
    includes = list(read_includes(root, files))
    if not includes:
        return [f"{root.resolve()} has no C file that includes another; run this in the project's root"]
    upward = [f"{each}, but includes point {' > '.join(LAYERS)}" for each in includes if each.points_up()]
    allowed = [each for each in includes if not each.points_up()]
    return [*upward, *cycles(allowed, folders), *cycles(allowed, modules)]


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(*sys.argv[1:2]))) or None)
