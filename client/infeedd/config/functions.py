"""Names the user's functions so that a private daemon's workers can import them."""

import contextlib
import functools
import hashlib
import inspect
import io
import linecache
import marshal
import math
import random
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

# The daemon hashes this text. The pickle differs from run to run, so it lies in a file of its own.
_MODULE = """\
import linecache as _linecache, pathlib as _pathlib, pickle as _pickle
globals()["{name}"], _cells = _pickle.loads(_pathlib.Path(__file__).with_suffix(".pickle").read_bytes())
_linecache.cache.update(_cells)
# {digest}
"""
# All but the file, the lines and the name.
_CODE_PARTS = (
    *("co_code", "co_exceptiontable", "co_consts", "co_names", "co_varnames", "co_freevars"),
    *("co_argcount", "co_kwonlyargcount", "co_flags"),
)


def _survives_yaml(value: Any) -> bool:
    if type(value) is list:
        return all(map(_survives_yaml, value))
    if type(value) is str:
        return value.isprintable()
    return value is None or type(value) is bool or (type(value) in (int, float) and math.isfinite(value))


def short_name(function: Any) -> str:
    """For messages."""
    function = function.func if isinstance(function, functools.partial) else function
    name = getattr(function, "__name__", type(function).__name__)
    return name if re.fullmatch(r"[A-Za-z]\w*|<lambda>", name, re.A) else "function"


def check_arguments(function: Any) -> None:
    """Raises TypeError unless it can be called with a value and a generator."""
    with contextlib.suppress(ValueError):  # Some built-in functions have no signature.
        inspect.signature(function, follow_wrapped=False).bind(None, None)


def by_name(function: Any) -> str | dict[str, Any] | None:
    """What a YAML file would say, or None if importing does not give this very function and arguments."""
    if type(function) is functools.partial:
        name = by_name(function.func)
        if not name or function.args or not all(map(_survives_yaml, function.keywords.values())):
            return None
        return {"function": name, "args": function.keywords} if function.keywords else name
    module, name = getattr(function, "__module__", None) or "__main__", getattr(function, "__name__", "")
    is_importable = module != "__main__" and getattr(sys.modules.get(module), "__spec__", None)
    return (
        f"{module}:{name}" if is_importable and getattr(sys.modules[module], name, None) is function else None
    )


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the names of source files, which cloudpickle drops and tracebacks need."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)


class _Digest(cloudpickle.Pickler):  # type: ignore[misc]
    """Hashes what a pickle holds, without what differs between two runs of one script or notebook."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.files: set[str] = set()
        """Where the pickled code was written."""
        self._modules: set[str] = set()
        self._dicts: dict[int, tuple[Any, list[Any]]] = {}
        self._script = getattr(sys.modules["__main__"], "__file__", None)
        super().__init__(types.SimpleNamespace(write=self.hash.update))

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:
            # A new object each time, since pickle writes a repeated object differently from an equal one.
            return b"" if value == self._script else value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):
            return sorted(value, key=repr)
        if type(value) is dict and all(type(key) is str for key in value):
            # It may have been filled from a set. One list for each dict, since a dict can hold itself.
            return self._dicts.setdefault(id(value), (value, sorted(value.items())))[1]
        if isinstance(value, types.CodeType):
            self.files.add(value.co_filename)
            return [getattr(value, part, None) for part in _CODE_PARTS]
        if isinstance(value, random.Random | np.random.Generator | np.random.RandomState):
            # Libraries such as Albumentations hold one. It must be seeded in each call, so its state is idle.
            return type(value).__name__
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            # Its own pickle holds its address.
            content = value.detach().cpu().contiguous().flatten().view(torch.uint8)
            return str(value.dtype), tuple(value.shape), content.numpy().tobytes()
        return None

    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and isinstance(value, type | types.FunctionType):
            self._add_source(value.__module__)
        elif isinstance(value, types.ModuleType):
            self._add_source(value.__name__)
        elif isinstance(value, type):
            # cloudpickle gives each class a random id.
            make, arguments, *rest = reduced
            kept = [a for a in arguments if not (isinstance(a, str) and re.fullmatch("[0-9a-f]{32}", a))]
            return make, tuple(kept), *rest
        return reduced

    def _add_source(self, module: str) -> None:
        file = getattr(sys.modules.get(module), "__file__", None) or ""
        if module not in self._modules and file.endswith(".py") and Path(file).is_file():
            self._modules.add(module)
            self.hash.update(Path(file).read_bytes())


def by_pickle(function: Callable[..., Any], folder: Path) -> str:
    """Writes a module that holds the function, and returns its name there."""
    # The first pickling leaves notes on classes, so the digest is of a later one.
    cloudpickle.dump(function, io.BytesIO())
    digest = _Digest()
    digest.dump(function)
    # A notebook's cells are in no file, and tracebacks should still show their lines.
    cells = {file: (0, None, linecache.getlines(file), file) for file in digest.files}
    name, text = short_name(function), digest.hash.hexdigest()
    module = folder / f"pickled_{text[:12]}.py"
    with module.with_suffix(".pickle").open("wb") as file:
        _Pickler(file).dump((function, cells))
    module.write_text(_MODULE.format(name=name, digest=text))
    return f"{module.stem}:{name}"
