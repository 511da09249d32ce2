"""Lists the client's API: the names in each `__all__`, with their members and parameters.

It reads the source, because importing it would need JAX, PyTorch, TensorFlow and Ray in one process.
"""

import ast
import functools
from typing import NamedTuple

PROTOCOLS = ("__init__", "__call__", "__iter__", "__next__", "__len__", "__enter__")


class Definition(NamedTuple):
    module: str
    name: str
    node: ast.stmt


@functools.cache
def modules(client):
    """The top-level statements of each module."""
    found = {}
    for path in client.glob("infeedd/**/*.py"):
        name = ".".join(path.relative_to(client).with_suffix("").parts).removesuffix(".__init__")
        found[name] = ast.parse(path.read_text()).body
    return found


def assigned(node):
    """What a statement assigns to, as source text."""
    targets = [node.target] if isinstance(node, ast.AnnAssign) else getattr(node, "targets", [])
    return [ast.unparse(each) for target in targets for each in getattr(target, "elts", [target])]


def find(client, module, name):
    """What `from module import name` gives, or None."""
    for node in modules(client).get(module, []):
        if getattr(node, "name", None) == name or name in assigned(node):
            return Definition(module, name, node)
        for alias in node.names if isinstance(node, ast.ImportFrom) else []:
            if (alias.asname or alias.name) == name:
                return find(client, node.module, alias.name)
    return None


def exported(client):
    for module in modules(client):
        if names := find(client, module, "__all__"):
            for name in ast.literal_eval(names.node.value):
                definition = find(client, module, name)
                assert definition, f"{module} exports {name}, which it does not have"
                yield f"{module}.{name}", definition


def is_public(name):
    return not name.startswith("_") or name in PROTOCOLS


def function_facts(path, node):
    arguments = node.args
    positional = [each.arg for each in arguments.posonlyargs + arguments.args]
    defaults = dict(zip(reversed(positional), reversed(arguments.defaults), strict=False))
    defaults |= {
        a.arg: value for a, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if value
    }
    positional = [name for name in positional if name not in ("self", "cls")]
    names = positional + [each.arg for each in arguments.kwonlyargs]
    yield from parameter_facts(path, names, len(positional), defaults)
    if arguments.kwarg:
        yield f"{path} takes any keyword"


def parameter_facts(path, names, positional_count, defaults):
    yield f"{path} needs ({', '.join(name for name in names if name not in defaults)})"
    yield from (f"{path} takes {name}" for name in names)
    yield from (f"{path} takes {name} at {place}" for place, name in enumerate(names[:positional_count]))
    for name, value in defaults.items():
        if isinstance(value, ast.Constant | ast.Tuple):
            yield f"{path} takes {name} = {ast.unparse(value)}"


def class_facts(client, path, definition):
    body = definition.node.body
    for base in map(ast.unparse, definition.node.bases):
        yield f"{path} extends {base}"
        if inherited := find(client, definition.module, base):
            yield from class_facts(client, path, inherited)
    # Those of a dataclass or a named tuple.
    if fields := {node.target.id: node.value for node in body if isinstance(node, ast.AnnAssign)}:
        yield from (f"{path}.{name}" for name in fields if is_public(name))
        defaults = {name: value for name, value in fields.items() if value}
        yield from parameter_facts(path, list(filter(is_public, fields)), len(fields), defaults)
    for node in body:
        if isinstance(node, ast.FunctionDef) and is_public(node.name):
            yield f"{path}.{node.name}"
            if "property" not in map(ast.unparse, node.decorator_list):
                yield from function_facts(f"{path}.{node.name}", node)
    for target in (target for node in ast.walk(definition.node) for target in assigned(node)):
        name = target.removeprefix("self.")
        if name != target and name.isidentifier() and is_public(name):
            yield f"{path}.{name}"


def api(client):
    found = set()
    for path, definition in exported(client):
        found.add(path)
        if isinstance(definition.node, ast.ClassDef):
            found.update(class_facts(client, path, definition))
        elif isinstance(definition.node, ast.FunctionDef):
            found.update(function_facts(path, definition.node))
            returned = definition.node.returns and find(
                client, definition.module, ast.unparse(definition.node.returns)
            )
            if returned and isinstance(returned.node, ast.ClassDef):
                found.update(class_facts(client, f"{path}()", returned))
    return found


def import_paths(client):
    """Where the exported names are defined. Editors import from there, and pickles name those modules."""
    return {f"{definition.module}.{definition.name}" for _, definition in exported(client)}
