"""Gives the program a configuration that was written in Python, and words its messages in Python's terms."""

import functools
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

from infeedd.config import functions, plain
from infeedd.errors import InvalidArgumentError, without_own_modules


class Described(Protocol):
    """A Pipeline."""

    def to_dict(self) -> dict[str, Any]: ...


Config = str | os.PathLike[str] | Mapping[str, Any] | Described


def _shown(key: plain.Key, is_pipeline: bool) -> str:
    if is_pipeline and key[:1] == ("pipelines",):
        return plain.key_text(key[2:]) or "Pipeline"
    return plain.key_text(("daemon", *key) if is_pipeline else key) or "the configuration"


def _names_function(key: plain.Key) -> bool:
    """Whether the value there is what a `python` step or a `map` takes."""
    return key[2:] == ("map",) or (key[4:5] == ("transforms",) and key[-1] == "python")


def with_names(
    config: Mapping[str, Any] | Described, name_unimportable: Callable[[Any], str], path: list[str]
) -> dict[str, Any]:
    """A plain configuration, whose functions run in this interpreter and are looked for in `path`."""
    is_pipeline = not isinstance(config, Mapping)

    def on_function(function: Any, key: plain.Key) -> Any:
        if getattr(function, "__module__", None) == "infeedd.ops":
            return function.__name__
        is_step = key[4:5] == ("transforms",) and isinstance(key[-1], int)
        is_bare = key[-1] == "function" and _names_function(key[:-1])
        if not (is_step or is_bare or _names_function(key)):
            raise InvalidArgumentError(
                f"{_shown(key, is_pipeline)}: a function belongs in a list of transforms, or in map"
            )
        try:
            # A step's `args` are not known here.
            if not is_bare or isinstance(function, functools.partial):
                functions.check_arguments(function)
        except TypeError as error:
            short = functions.short_name(function)
            raise InvalidArgumentError(
                f"{_shown(key, is_pipeline)}: {short} is called as {short}(value, rng), where rng is a "
                f"numpy.random.Generator: {error}"
            ) from None
        name = functions.by_name(function)
        if not name or (is_bare and not isinstance(name, str)):
            try:
                name = name_unimportable(function)
            except Exception as error:
                raise InvalidArgumentError(
                    f"{_shown(key, is_pipeline)}: {functions.short_name(function)} cannot be sent to the "
                    f"workers ({error}). Make what it needs inside it, or put it in a module"
                ) from error
        return {"python": name} if is_step else name

    tree: dict[str, Any] = plain.to_plain(
        config if isinstance(config, Mapping) else config.to_dict(), on_function
    )
    keys = list(plain.keys_by_line(tree))
    has_functions = any(map(_names_function, keys))
    tokenizes = any(key[4:5] == ("transforms",) and key[-1] == "tokenize" for key in keys)
    if (has_functions or tokenizes) and isinstance(given := tree.pop("python", None) or {}, dict):
        own = given.get("path") or []
        folders = [*([own] if isinstance(own, str) else own), *(path if has_functions else [])]
        settings = {"executable": sys.executable, **given, **({"path": folders} if folders else {})}
        tree = {"python": settings, **tree}
    return tree


class ConfigFile:
    """Writes the configuration into `folder`, unless it is a file already."""

    def __init__(self, config: Config, folder: Path) -> None:
        self._keys: list[str] = []
        self.serve_flags: list[str] = []
        if isinstance(config, str | os.PathLike):
            self._path = os.fspath(config)
            self.flags = ["-c", self._path]
            return
        if not isinstance(config, Mapping) and not hasattr(config, "to_dict"):
            raise InvalidArgumentError(
                f"expected a Pipeline, a file's path or a dict, not a {type(config).__name__}"
            )
        path = [str(folder), *(os.path.abspath(each) for each in sys.path if os.path.exists(each or "."))]
        tree = with_names(config, lambda function: functions.by_pickle(function, folder), path)
        self._path = str(folder / "config.yaml")
        Path(self._path).write_text(plain.to_flow(tree, "\n"), encoding="utf-8", errors="surrogateescape")
        self.flags = ["-c", self._path, "--base-dir", os.getcwd()]
        # Nobody runs `infeedd check` on a Pipeline first, as one does on a service's file.
        if "python" in tree and not isinstance(config, Mapping):
            self.serve_flags = ["--check-functions"]
        self._keys = [_shown(key, not isinstance(config, Mapping)) for key in plain.keys_by_line(tree)]

    def reword(self, message: str) -> str:
        """Puts keys in the place of lines of a file that the user has never seen."""
        if not self._keys:
            return message
        place = re.escape(self._path) + r"(?::(\d+):\d+)?"
        return re.sub(place, lambda found: self._keys[int(found[1] or 1) - 1], without_own_modules(message))
