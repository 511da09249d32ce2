"""Writes the client's ops.py, sources.py and keys.py from `infeedd help --json`. Run by `make generate`."""

import json
import keyword
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

Key = dict[str, Any]

PACKAGE = Path(__file__).parent.parent / "client" / "infeedd"
WIDTH = 110
TYPES = {
    "bool": "bool",
    "int": "int",
    "number": "float",
    "size": "int | str",
    "text": "str",
    "path": "Path",
    "ints": "Ints",
    "pairs": "Pairs",
    "numbers": "Numbers",
    "texts": "Texts",
    "any": "Any",
}


def python_name(name: str) -> str:
    return f"{name}_" if keyword.iskeyword(name) else name


def annotation(key: Key) -> str:
    if key["name"] == "dtype":
        return "b.DType"
    if key["choices"]:
        kind = f"Literal[{', '.join(map(json.dumps, key['choices']))}]"
    else:
        kind = "OpenInts" if key["allows_null"] else TYPES[key["type"]]
        kind = f"b.{kind}" if kind[0].isupper() and kind != "Any" else kind
    if key["word"]:
        kind += f' | Literal["{key["word"]}"]'
    return kind if key["required"] or kind == "Any" else f"{kind} | None"


def parameter(key: Key) -> str:
    return f"{python_name(key['name'])}: {annotation(key)}{'' if key['required'] else ' = None'}"


def wrapped(text: str, indent: int, hanging: int = 0) -> list[str]:
    text = text.replace("\\", "\\\\").replace('"', "'")
    return textwrap.wrap(
        text, WIDTH - 6, initial_indent=" " * indent, subsequent_indent=" " * (indent + hanging)
    )


def docstring(summary: str, keys: list[Key]) -> list[str]:
    lines = wrapped(summary, 4) + (["", "    Args:"] if keys else [])
    for key in keys:
        choices = f": {', '.join(key['choices'])}" if key["name"] == "dtype" else ""
        default = f" (default {key['default']})" if key["default"] else ""
        lines += wrapped(f"{python_name(key['name'])}: {key['help']}{choices}{default}", 8, 4)
    return [f'    """{lines[0].lstrip()}', *lines[1:], '    """']


def function(name: str, summary: str, own: list[Key], common: list[Key], call: str) -> list[str]:
    """The bare or first key, and the required ones, may be given without their names."""
    keys = own + [key for key in common if key["name"] not in [each["name"] for each in own]]
    first = [key for key in own if key["bare"]] or own[:1]
    leading = first + [key for key in own if key["required"] and key not in first and first[0]["required"]]
    named = [key for key in keys if key not in leading]
    parameters = [*map(parameter, leading), *(["*"] if named else []), *map(parameter, named)]
    return [
        "",
        "",
        f"def {python_name(name)}(",
        *(f"    {each}," for each in parameters),
        f") -> {'b.Step' if call.startswith('b.step') else 'dict[str, Any]'}:",
        *docstring(summary, keys),
        f"    return {call}",
    ]


def module(summary: str, imports: list[str], body: list[str]) -> str:
    typing = "Any, Literal" if "Literal[" in "".join(body) else "Any"
    head = [
        f'"""{summary} None stands for a key\'s default."""',
        "",
        "# Written by `make generate` from the program's own descriptions. Do not edit.",
        "# ruff: noqa: A001, A002, E501, RUF100",
        "# fmt: off",
        *imports,
        f"from typing import {typing}",
        "",
        "from infeedd.config import builders as b",
    ]
    return "\n".join([*head, *body, ""])


def ops(sections: dict[str, Any]) -> str:
    common, body = sections.pop("any sample transform")["keys"], []
    for name, op in sections.items():
        if name == "python":  # Its keywords are the function's own.
            body += ["", "", "python = b.python"]
            continue
        bare = next((json.dumps(key["name"]) for key in op["keys"] if key["bare"]), None)
        shared = common if op["works_on"] == "sample" else []
        body += function(name, op["help"], op["keys"], shared, f'b.step("{name}", {bare}, locals())')
    return module("The transforms.", [], body)


def sources(sections: dict[str, Any]) -> str:
    # A name with a space is a group of keys that formats share.
    common, body = [key for name in sections if " " in name for key in sections[name]["keys"]], []
    for name, kind in sections.items():
        if " " not in name:
            shared = [] if name == "mixture" else common  # Its sources have those keys.
            body += function(name, kind["help"], kind["keys"], shared, f'b.source("{name}", locals())')
    return module("The formats of datasets.", [], body)


def keys(sections: dict[str, Any]) -> str:
    of_field = sorted(sections["a field"]["keys"], key=lambda key: key["name"] != "transforms")
    body = function("field", "A field with more keys than transforms.", of_field, [], "b.given(locals())")
    body += ["", "", "@dataclasses.dataclass(kw_only=True)", "class PipelineKeys:"]
    body += docstring("The keys of a pipeline.", sections["a pipeline"]["keys"])
    body += ["", *(f"    {parameter(key)}" for key in sections["a pipeline"]["keys"])]
    return module("The keys of a field and of a pipeline.", ["import dataclasses"], body)


def generate(program: str) -> dict[Path, str]:
    topics = json.loads(subprocess.check_output([program, "help", "--json"], timeout=60))
    return {
        PACKAGE / "ops.py": ops(topics["transforms"]),
        PACKAGE / "sources.py": sources(topics["sources"]),
        PACKAGE / "config" / "keys.py": keys(topics["config"]),
    }


if __name__ == "__main__":
    for path, text in generate(sys.argv[1]).items():
        path.write_text(text)
