"""A worker process: calls users' functions for the daemon, which carries this file inside it.

It needs only NumPy. message.h describes the messages. Its arguments are the folders that hold the modules.
"""

from __future__ import annotations

import contextlib
import faulthandler
import hashlib
import importlib
import importlib.util
import json
import mmap
import os
import random
import re
import struct
import sys
import time
import traceback
import types
from collections.abc import Callable, Mapping
from typing import Any, cast

SOCKET, MEMORY, LIFELINE = 3, 4, 5
REQUEST, REPLY, ARRAY = struct.Struct("=iiq4Q"), struct.Struct("=iiqQ"), struct.Struct("=iiq10q")
HEADER = REQUEST.size
DONE, NOT_LOADED, BAD_SAMPLE, FAILED = range(4)
KEY_OFFSET, MAX_RANK, ALIGNMENT, MAX_TEXT, MAX_REQUEST = 16, 10, 64, 900, 8192
TYPES = (
    "bool",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
)
BYTES, BYTES_LIST = len(TYPES), len(TYPES) + 1
WORDS: dict[str, Any] = dict.fromkeys(["true", "yes", "on"], True) | dict.fromkeys(
    ["false", "no", "off"], False
)
WORDS |= {".inf": float("inf"), "-.inf": float("-inf"), ".nan": float("nan")}


def reply_with_text(status: int, text: str, cpu_ns: int = 0) -> bytes:
    cut = text.encode(errors="backslashreplace")[:MAX_TEXT].decode(errors="ignore")
    return REPLY.pack(status, 0, cpu_ns, 0) + cut.encode()


# The working folder is no place to look for modules.
sys.path[:] = filter(None, sys.path)
try:
    import numpy as np
    from numpy.random import PCG64, Generator, SeedSequence
    from numpy.random.bit_generator import ISpawnableSeedSequence
except ImportError as missing:
    os.read(SOCKET, MAX_REQUEST)
    advice = f"needs NumPy in {sys.executable} ({missing}); install it, or set `python: {{executable: ...}}`"
    os.write(SOCKET, reply_with_text(FAILED, advice))
    sys.exit(1)

CODES = {np.dtype(name): code for code, name in enumerate(TYPES) if name != "bfloat16"}
DTYPES = {code: dtype for dtype, code in CODES.items()}


class UsageError(Exception):
    """A mistake that needs no traceback. Its text goes on from the function's name."""


class Key(ISpawnableSeedSequence):
    """The daemon's random words are well mixed already, so this skips the work of a SeedSequence."""

    def __init__(self, words: bytes) -> None:
        self.words = words
        self.parent: SeedSequence | None = None

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(self.words, dtype, n_words)

    def spawn(self, n_children: int) -> Any:
        self.parent = self.parent or SeedSequence(int.from_bytes(self.words, "little"))
        return self.parent.spawn(n_children)


def seed_globals(first: int, second: int, third: int) -> None:
    random.seed(first)
    np.random.seed(second & 0xFFFFFFFF)
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.manual_seed(third)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setRNGSeed(third >> 33)


def count_libraries() -> int:
    return ("torch" in sys.modules) + ("cv2" in sys.modules)


def provide_bad_sample() -> None:
    """`infeedd.BadSample` works even where the client is not installed."""
    if importlib.util.find_spec("infeedd"):
        return
    package, errors = types.ModuleType("infeedd"), types.ModuleType("infeedd.errors")
    bad_sample = type("BadSample", (Exception,), {"__module__": errors.__name__})
    vars(errors).update(BadSample=bad_sample)
    vars(package).update(BadSample=bad_sample, errors=errors, __path__=[])
    sys.modules.update({package.__name__: package, errors.__name__: errors})


def is_bad_sample(error: BaseException) -> bool:
    return isinstance(error, getattr(sys.modules.get("infeedd.errors"), "BadSample", ()))


def describe(error: BaseException) -> str:
    """On one line, and the innermost call first, since the daemon cuts a long message at its end."""
    frames = [
        f'File "{frame.filename}", line {frame.lineno}, in {frame.name}: {frame.line}'
        for frame in reversed(traceback.extract_tb(error.__traceback__))
        if frame.filename != "infeedd worker" and "importlib" not in frame.filename
    ]
    summary = " ".join("".join(traceback.format_exception_only(type(error), error)).split())[: MAX_TEXT // 2]
    return f"raised {summary}" + (f". Traceback, innermost first: {'; '.join(frames)}" if frames else "")


def from_yaml(value: Any, is_key: bool = False) -> Any:
    """The daemon puts a quote before text that was quoted, and a space before any other scalar."""
    if isinstance(value, dict):
        return {from_yaml(key, True): from_yaml(item) for key, item in value.items()}
    if isinstance(value, list):
        return [from_yaml(item) for item in value]
    if value is None:
        return None
    text = value[1:]
    if value[0] == '"':
        return text
    if re.fullmatch(r"[-+]?[0-9]+(_[0-9]+)*", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", text):
        return float(text)
    return text if is_key else WORDS.get(text.lower(), text)


class Function:
    def __init__(self, description: dict[str, Any]) -> None:
        module_name, _, name = description["function"].partition(":")
        self.arguments = from_yaml(description["args"]) or {}
        self.fields: dict[str, bool] = description["fields"]  # of a map: whether each is sent
        # The last argument's description and a view of it, since the next one usually lies in the same place.
        self.arrays = b""
        self.view: Any = None
        seed_globals(0, 0, 0)  # for what the module draws when it is imported
        try:
            found = module = importlib.import_module(module_name)
        except ModuleNotFoundError as error:
            if error.name != module_name:
                raise
            folders = ", ".join(sys.argv[1:])
            raise UsageError(
                f"is not found: no module {module_name} is in {folders} or {sys.executable}"
            ) from None
        for part in name.split("."):
            if not hasattr(found, part):
                raise UsageError(f"is not found: {getattr(module, '__file__', module_name)} has no {name}")
            found = getattr(found, part)
        if not callable(found):
            raise UsageError(f"is a {type(found).__name__}, which cannot be called")
        self.call: Callable[..., Any] = found
        digest = hashlib.sha256(repr(sorted(self.arguments.items(), key=repr)).encode())
        sources: list[Any] = [module, sys.modules.get(getattr(found, "__module__", ""))]
        for source in sources:
            if getattr(source, "__file__", None):
                digest.update(source.__loader__.get_data(source.__file__))
        self.hash = int.from_bytes(digest.digest()[:8], "little")

    def has_layout(self, array: Any) -> bool:
        return bool(array.shape == self.view.shape and array.dtype is self.view.dtype)

    def pick_fields(self, result: Any) -> list[tuple[str, Any]]:
        if not isinstance(result, Mapping):
            raise UsageError(f"returned {type(result).__name__}, not a dict of the fields")
        for name in result:
            if name not in self.fields:
                raise UsageError(f"returned {name!r}, but the fields are {', '.join(self.fields)}")
        for name, is_sent in self.fields.items():
            if is_sent and name not in result:
                raise UsageError(f"returned no {name!r}; give that field `output: false` if it is not wanted")
        return [(f" for {name!r}", result[name]) for name, is_sent in self.fields.items() if is_sent]


class BuiltIn:
    """A step whose script the daemon sends. It draws nothing, so its calls need no seeding."""

    def __init__(self, description: dict[str, Any]) -> None:
        module = types.ModuleType(f"infeedd {description['function']}")
        sys.modules[module.__name__] = module
        exec(compile(description["script"], module.__name__, "exec"), vars(module))
        try:
            self.call, digest = module.load(description["timeout"], **from_yaml(description["args"]))
        except module.LoadError as error:
            raise UsageError(str(error)) from None
        self.hash = int.from_bytes(digest[:8], "little")


def to_array(value: Any, place: str) -> tuple[int, Any]:
    if isinstance(value, dict):
        raise UsageError(f'returned a dict{place}; return one of its arrays, as in result["image"]')
    if isinstance(value, (bytes, bytearray)):
        return BYTES, np.frombuffer(value, np.uint8)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise UsageError(f"returned a {type(value).__name__}{place} that is no array: {error}") from None
    code = CODES.get(array.dtype)
    if code is None and array.dtype.name in TYPES:  # bfloat16, or the other byte order
        code, array = TYPES.index(array.dtype.name), array.astype(array.dtype.name)
    if code is None:
        what = "None" if value is None else f"{type(value).__name__} of {array.dtype}"
        raise UsageError(f"returned {what}{place}; it must be bytes, or an array of {', '.join(TYPES)}")
    if array.ndim >= MAX_RANK:
        raise UsageError(f"returned {array.ndim} axes{place}; a sample may have at most {MAX_RANK - 1}")
    return code, array


class Worker:
    def __init__(self) -> None:
        self.memory = mmap.mmap(MEMORY, 0)
        self.memory.madvise(mmap.MADV_DONTDUMP)  # A core dump would make every page real.
        self.functions: dict[int, Function | BuiltIn] = {}
        self.cpu_ns = 0
        self.key = Key(bytes(32))
        self.bits = PCG64(cast(SeedSequence, self.key))
        self.state: Any = self.bits.state
        self.rng = Generator(self.bits)
        # A function's child shares the socket and the memory, so its answer would pass for another sample's.
        self.is_child = False
        os.register_at_fork(after_in_child=lambda: setattr(self, "is_child", True))

    def lap(self) -> int:
        before, self.cpu_ns = self.cpu_ns, time.process_time_ns()
        return self.cpu_ns - before

    def read(self, request: bytes, number: int) -> Any:
        code, rank, offset, *sizes = ARRAY.unpack_from(request, HEADER + number * ARRAY.size)
        if code == BYTES:
            return self.memory[offset : offset + sizes[0]]
        if code == BYTES_LIST:
            self.memory.seek(offset + 8 * sizes[0])
            return [
                self.memory.read(size) for size in struct.unpack_from(f"={sizes[0]}q", self.memory, offset)
            ]
        dtype = DTYPES[code] if code in DTYPES else importlib.import_module("ml_dtypes").bfloat16
        return np.ndarray(sizes[:rank], dtype, self.memory, offset)

    def write(self, results: list[tuple[str, Any]], offset: int) -> bytes:
        """After the arguments, since a result may be a view of one."""
        described = b""
        for place, value in results:
            code, array = to_array(value, place)
            offset += -offset % ALIGNMENT
            if offset + array.nbytes > len(self.memory):
                raise UsageError(f"returned {array.nbytes} bytes{place}, for which memory_limit has no room")
            np.ndarray(array.shape, array.dtype, self.memory, offset)[...] = array
            described += ARRAY.pack(code, array.ndim, offset, *array.shape, *(0,) * (MAX_RANK - array.ndim))
            offset += array.nbytes
        return described

    def load(self, number: int, size: int) -> bytes:
        description = json.loads(self.memory[:size])
        loaded = self.functions[number] = (
            BuiltIn(description) if description["script"] else Function(description)
        )
        return REPLY.pack(DONE, 0, self.lap(), loaded.hash)

    def answer(self, request: bytes) -> bytes:
        """The CPU's caches are cold after a decode, so this does as little as it can."""
        number, count, used, first, second, third, fourth = REQUEST.unpack_from(request)
        if count == 0:
            return self.load(number, used)
        function = self.functions.get(number)
        if function is None:
            return REPLY.pack(NOT_LOADED, 0, 0, 0)
        if isinstance(function, BuiltIn):
            described = self.write([("", function.call(self.read(request, 0)))], used)
            return REPLY.pack(DONE, 1, self.lap(), 0) + described
        arrays = request[HEADER:]
        value: Any
        if function.fields:
            value = {name: self.read(request, i) for i, name in enumerate(function.fields)}
        elif arrays == function.arrays:
            value = function.view.view()
        else:
            value = self.read(request, 0)
            if type(value) is np.ndarray:
                function.arrays, function.view = arrays, value.view()
        libraries = count_libraries()
        seed_globals(first, second, third)
        self.key.words, self.key.parent = request[KEY_OFFSET:HEADER], None
        self.state["state"] = {"state": first << 64 | second, "inc": third << 64 | fourth | 1}
        self.bits.state = self.state
        try:
            result = function.call(value, self.rng, **function.arguments)
        except Exception:
            if self.is_child or count_libraries() == libraries:
                raise
        if self.is_child:
            sys.exit()
        if count_libraries() != libraries:  # It imported one, whose generator was not seeded.
            return REPLY.pack(NOT_LOADED, 0, 0, 0)
        if result is value and arrays == function.arrays and function.has_layout(result):
            return REPLY.pack(DONE, 1, self.lap(), 0) + arrays  # It is in place already.
        results = function.pick_fields(result) if function.fields else [("", result)]
        described = self.write(results, used)
        return REPLY.pack(DONE, len(results), self.lap(), 0) + described

    def serve(self) -> None:
        while request := os.read(SOCKET, MAX_REQUEST):
            try:
                reply = self.answer(request)
            except UsageError as error:
                reply = reply_with_text(FAILED, str(error))
            except BaseException as error:  # sys.exit() too
                if self.is_child:
                    raise
                if is_bad_sample(error):
                    reply = reply_with_text(BAD_SAMPLE, f"raised BadSample: {error}", self.lap())
                else:
                    reply = reply_with_text(FAILED, describe(error))
            os.write(SOCKET, reply)


def main() -> None:
    # What the daemon inherited, such as the pipe that tells it when its owner has gone.
    os.closerange(LIFELINE + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    for descriptor in SOCKET, MEMORY, LIFELINE:
        os.set_inheritable(descriptor, False)
    sys.path[:0] = map(os.path.abspath, sys.argv[1:])
    # Python trusts a .pyc of the same second and size, so a reload could run the code from before an edit.
    sys.dont_write_bytecode = True
    faulthandler.enable()  # The log then shows the line that crashed.
    provide_bad_sample()
    with contextlib.suppress(ConnectionError):
        Worker().serve()


main()
