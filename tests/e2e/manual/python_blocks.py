"""Checks and runs the Python blocks of the manual."""

import ast
import contextlib
import doctest
import inspect
import io
import re

import pytest

import infeedd
import named_data
import yaml_blocks
from block_kinds import is_run_here
from support import running

# What a fragment may use without importing it.
MODULES = {"infeedd": infeedd, "ops": infeedd.ops, "sources": infeedd.sources}
# What the daemon serves as `train` unless the block is a whole script that follows its own YAML.
# It has an end, so that a loop over it ends.
TRAIN = {
    "source": {"format": "image_folder", "path": "photos"},
    "batch_size": 8,
    "shuffle": True,
    "fields": {
        "image": {
            "transforms": ["decode_image", {"resize": 224}, {"cast": "float32"}, {"space_to_depth": 2}]
        },
        "label": {},
    },
}


def source_of(block):
    examples = doctest.DocTestParser().get_examples(block.text)
    return "".join(example.source for example in examples) or block.text


def is_whole_script(block):
    return bool(re.search(r"(?m)^import infeedd$", block.text))


class Instance:
    """Stands for an object of one of the client's classes."""

    def __init__(self, kind):
        self.kind = kind

    def attribute(self, name):
        if inspect.isfunction(method := getattr(self.kind, name, None)):
            return method.__get__(self)
        is_set = re.search(rf"\bself\.{name}\b", inspect.getsource(self.kind))
        assert is_set or name in dir(self.kind), f"{self.kind.__name__} has no {name}"
        return None


class NameChecker(ast.NodeVisitor):
    """Visiting an expression gives the client's thing that it stands for, or None for anything else."""

    def __init__(self):
        self.names = dict(MODULES)

    def visit_ImportFrom(self, node):
        if node.module.partition(".")[0] == "infeedd":
            module = self.visit(ast.parse(node.module, mode="eval").body)
            self.names |= {each.asname or each.name: getattr(module, each.name) for each in node.names}

    def visit_Import(self, node):
        for each in node.names:
            self.visit(ast.parse(each.name))

    def visit_Name(self, node):
        return self.names.get(node.id)

    def visit_Attribute(self, node):
        owner = self.visit(node.value)
        if isinstance(owner, Instance):
            return owner.attribute(node.attr)
        return None if owner is None else getattr(owner, node.attr)

    def visit_Call(self, node):
        for each in [*node.args, *node.keywords]:
            self.visit(each)
        if (function := self.visit(node.func)) is None:
            return None
        if not issubclass(function if inspect.isclass(function) else object, Exception):
            inspect.signature(function).bind(*node.args, **{each.arg: None for each in node.keywords})
        result = infeedd.Iterator if function is infeedd.load else function
        return Instance(result) if inspect.isclass(result) else None

    def assign(self, target, value):
        found = self.visit(value)
        if isinstance(target, ast.Name):
            self.names[target.id] = found

    def visit_Assign(self, node):
        self.assign(node.targets[0], node.value)

    def visit_withitem(self, node):
        self.assign(node.optional_vars, node.context_expr)


def check_names(block):
    """Every name of infeedd's that it uses exists, and every call to one has the right arguments."""
    NameChecker().visit(ast.parse(source_of(block), str(block)))


@contextlib.contextmanager
def surroundings(block, directory):
    """A folder of photos, and a daemon that a client finds without being given an address."""
    named_data.write_source(directory, TRAIN["source"], {})
    own = yaml_blocks.earlier_pipeline(block) if is_whole_script(block) else None
    config = {"pipelines": {"train": own or TRAIN}}
    path = yaml_blocks.write_config(directory, block.page, config)
    with running(path, threads=1) as daemon, pytest.MonkeyPatch.context() as patch:
        patch.setenv("INFEEDD_ADDRESS", daemon.address)
        patch.chdir(directory)
        yield


def run_block(block, given):
    """It must print what it shows: after `>>>`, or in a comment behind a `print`. Returns its names."""
    names = {"__name__": "__main__", **given}
    if not is_whole_script(block):
        names |= MODULES
    if block.text.startswith(">>>"):
        test = doctest.DocTestParser().get_doctest(block.text, names, str(block), block.page, block.line)
        assert not doctest.DocTestRunner(False, False, doctest.ELLIPSIS).run(test).failed
        return names
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(block.text, str(block), "exec"), names)
    assert printed.getvalue().splitlines() == re.findall(r"print\(.*\)  # (.*)", block.text)
    return names


def check_and_run(block, directory, given):
    """`given` is a context manager of the names that the pages leave to the reader, such as `model`."""
    check_names(block)
    if is_run_here(block):
        with surroundings(block, directory), given() as names:
            run_block(block, names).clear()  # which closes the block's iterators while their daemon is there
