"""Writes the tables of keys.md and transforms.md from `infeedd help --json`. Run by `make generate`."""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Key = dict[str, Any]
Sections = dict[str, Any]

DOCS = Path(__file__).parent.parent / "docs"
GENERATED_PART = re.compile(r"(<!-- `make generate` writes: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
TYPES = {
    "bool": "boolean",
    "int": "integer",
    "number": "number",
    "size": "size",
    "text": "text",
    "path": "path",
    "ints": "integers",
    "pairs": "pairs",
    "numbers": "numbers",
    "texts": "texts",
    "any": "other",
}
# The descriptions are written for a terminal, where these are code without being marked as such.
CODE = re.compile(
    r"""`[^`]*`
    | \{("[^"]*"|[^}"])*\} | \[[^]]*\] | "[^"]*"        # YAML's mappings, lists and strings
    | \b(auto|true|false|null)\b                        # and its words
    | \w+\(.*\*\*\w+\)                                  # a call
    | \w+:// | unix:PATH | HOST:PORT                    # addresses
    | [$~][\w/.]*\w | \*                                # variables and paths
    | \b(?!big_vision|io_uring)[\w.]*_[\w.]*\w          # names
    """,
    re.VERBOSE,
)


def markdown(text: str) -> str:
    return CODE.sub(lambda code: f"`{code[0].strip('`')}`", text)


def sentence(text: str) -> str:
    """With a capital, unless it starts with a name."""
    return text if re.match(r"timm|torchvision|float32|uint8", text) else text[0].upper() + text[1:]


def row(key: Key) -> str:
    # Where the code that reads a key also supplies its default, the description ends with that.
    meaning, _, described = key["help"].partition(" (default ")
    default = f"`{key['default']}`" if key["default"] else re.sub(r"^([^,]*)(.*)\)", r"`\1`\2", described)
    kind = ", ".join(f"`{choice}`" for choice in key["choices"]) or TYPES[key["type"]]
    cells = [
        f"`{key['name']}`" + (" (bare)" if key["bare"] else ""),
        kind + (f" or `{key['word']}`" if key["word"] else ""),
        "required" if key["required"] else default,
        sentence(markdown(meaning)),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def tables(sections: Sections, first_column: str = "Key") -> str:
    lines = []
    for name, section in sections.items():
        # A name with a space describes a group of keys. Any other is written in the YAML.
        lines += [f"### {sentence(name) if ' ' in name else f'`{name}`'}", "", markdown(section["help"]), ""]
        if section["keys"]:
            lines += [f"| {first_column} | Type | Default | Meaning |", "|---|---|---|---|"]
            lines += [*map(row, section["keys"]), ""]
    return "\n".join(lines)


def contents(sections: Sections) -> str:
    links = [f"[`{name}`](#{name})" for name in sorted(sections) if " " not in name]
    return ",\n".join(links) + "\n\n"


def generate(program: str) -> dict[Path, str]:
    topics = json.loads(subprocess.check_output([program, "help", "--json"], timeout=60))
    tensor = {name: op for name, op in topics["transforms"].items() if op.get("works_on") == "block"}
    sample = {name: op for name, op in topics["transforms"].items() if name not in tensor}
    parts = {
        "config": tables(topics["config"]),
        "sources": contents(topics["sources"]) + tables(topics["sources"]),
        "sample transforms": contents(sample) + tables(sample, "Argument"),
        "tensor transforms": contents(tensor) + tables(tensor, "Argument"),
    }
    pages = {
        path: GENERATED_PART.sub(lambda part: f"{part[1]}\n{parts.pop(part[2])}\n{part[3]}", path.read_text())
        for path in (DOCS / "keys.md", DOCS / "transforms.md")
    }
    if parts:
        raise ValueError(f"no page has the comments that mark a place for: {', '.join(parts)}")
    return pages


if __name__ == "__main__":
    for path, text in generate(sys.argv[1]).items():
        path.write_text(text)
