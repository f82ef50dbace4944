"""Writes the native module's type stubs, with the members that the package adds to its classes.

Usage: python -m generator.stubs PACKAGE_FOLDER
"""

import ast
import importlib
import sys
import types
from collections.abc import Iterator
from pathlib import Path

from nanobind.stubgen import StubGen

# Two layers have a `type` of their own, as in TensorRT.
HEADING = "# mypy: disable-error-code=override\n"


def native_stubs(package: Path) -> ast.Module:
    # An empty package stands in for the real one, which would add to the classes as it loads.
    stand_in = sys.modules["stoker"] = types.ModuleType("stoker")
    stand_in.__path__ = [str(package)]
    module = importlib.import_module("stoker._core")
    generator = StubGen(module, include_private=True, quiet=True)
    generator.put(module)
    return ast.parse(str(generator.get()))


def is_addition(node: ast.stmt) -> bool:
    return isinstance(node, ast.ClassDef) and "into_base" in map(ast.unparse, node.decorator_list)


def imports_for(module: str, source: ast.Module) -> Iterator[ast.stmt]:
    """All that the annotations of the module's additions may name."""
    for node in source.body:
        if isinstance(node, ast.Import) or (isinstance(node, ast.ImportFrom) and node.module != "stoker._core"):
            yield node
        elif isinstance(node, ast.ClassDef) and not is_addition(node):
            yield ast.ImportFrom(module, [ast.alias(node.name)], 0)
        elif isinstance(node, ast.Assign):
            yield ast.ImportFrom(module, [ast.alias(ast.unparse(node.targets[0]))], 0)


def declaration(member: ast.stmt) -> ast.stmt:
    if isinstance(member, ast.FunctionDef):
        member.body = member.body[:1] if ast.get_docstring(member) else [ast.Expr(ast.Constant(...))]
    elif isinstance(member, ast.AnnAssign):
        member.value = None
    return member


def write_stubs(package: Path) -> None:
    stubs = native_stubs(package)
    classes = {node.name: node for node in stubs.body if isinstance(node, ast.ClassDef)}
    for path in sorted(package.glob("_*.py")):
        source = ast.parse(path.read_text(encoding="utf-8"))
        additions = [node for node in source.body if isinstance(node, ast.ClassDef) and is_addition(node)]
        if additions:
            stubs.body[:0] = imports_for(f"stoker.{path.stem}", source)
        for addition in additions:
            classes[ast.unparse(addition.bases[0]).removeprefix("_core.")].body += map(declaration, addition.body)
    (package / "_core.pyi").write_text(f"{HEADING}{ast.unparse(stubs)}\n", encoding="utf-8")


if __name__ == "__main__":
    write_stubs(Path(sys.argv[1]))
