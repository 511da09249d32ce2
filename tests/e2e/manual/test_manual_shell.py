"""The commands in the manual, in blocks and in the text, name things that exist. None of them is run."""

import functools
import re
import shlex

import pytest

from block_kinds import of_kind
from manual import PAGES, prose_of
from support import ROOT, paths_in, run

MAKEFILES = "".join(
    path.read_text()
    for pattern in ("Makefile", "packaging/*.mk", "tests/*/*.mk")
    for path in paths_in(ROOT, pattern)
)
TARGETS = {name for names in re.findall(r"(?m)^([\w -]+):(?!=)", MAKEFILES) for name in names.split()}
TARGETS |= {"fuzz-NAME"}  # stands for one of `fuzz-%`
FOLDERS = ("client", "config", "docs", "examples", "packaging", "proto", "tests", "tools")


@functools.cache
def help_of(*command):
    return run(*command, "--help").stdout


def flags_in(words):
    return {flag[0] for word in words if (flag := re.match(r"--?[a-z][\w-]*", word.lstrip("[")))}


def unknown_to_infeedd(words):
    if not words or words[0].isupper():
        return set()
    if words[0] == "help" or words[0].startswith("-"):
        return set() if run(*words).returncode == 0 else set(words)
    if not re.search(rf"(?m)^  {words[0]} ", help_of()):
        return {words[0]}
    return flags_in(words) - flags_in(help_of(words[0]).split()) - {"--help"}


def unknown_to_make(words):
    variables = {word.partition("=")[0] for word in words if "=" in word}
    targets = {word for word in words if "=" not in word}
    return (targets - TARGETS) | {name for name in variables if not re.search(rf"\$[({{]{name}\b", MAKEFILES)}


def unknown_in_the_repository(words):
    """Paths, and the flags of a script."""
    paths = [path for word in words if (path := word.removeprefix("./")).partition("/")[0] in FOLDERS]
    unknown = {path for path in paths if not any(ROOT.glob(path))}
    for script in {path for path in paths if path.endswith(".py")} - unknown:
        unknown |= {flag for flag in flags_in(words) if f'"{flag}"' not in (ROOT / script).read_text()}
    return unknown


def unknown_words(text):
    unknown = set()
    for line in text.replace("\\\n", " ").splitlines():
        for command in re.split(r" (?:&&|\|\||\||;) ", line):
            words = [word for word in shlex.split(command, comments=True) if word not in ("$", "sudo")]
            unknown |= unknown_in_the_repository(words)
            if words[:1] == ["infeedd"]:
                unknown |= unknown_to_infeedd(words[1:])
            elif words[:1] == ["make"]:
                unknown |= unknown_to_make(words[1:])
    return unknown


@pytest.mark.parametrize("block", of_kind("sh"), ids=str)
def test_a_block_s_commands_exist(block):
    assert not unknown_words(block.text)


def test_the_commands_in_the_text_exist():
    commands = {
        (page.name, command)
        for page in PAGES
        for command in re.findall(r"`((?:infeedd|make) [^`]+)`", prose_of(page).replace("\n", " "))
    }
    assert len(commands) > 50
    assert not [(page, command) for page, command in commands if unknown_words(command)]


@pytest.mark.parametrize(
    ("command", "unknown"),
    [
        ("infeedd chekc -c a.yaml", "chekc"),
        ("infeedd check -c a.yaml --watch", "--watch"),
        ("make && sudo make instal", "instal"),
        ("make test WORKER=0", "WORKER"),
        ("kubectl apply -f config/kubernetes/none.yaml", "config/kubernetes/none.yaml"),
        ("python tests/bench/run.py --no-such-flag", "--no-such-flag"),
    ],
)
def test_a_wrong_word_is_found(command, unknown):
    assert unknown_words(command) == {unknown}
