"""Imports point one way, from later stages to earlier ones."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = [
    "errors",
    "hints",
    "limits",
    "files",
    "extras",
    "scope",
    "arguments",
    "plots",
    "grammar",
    "syntax",
    "answers",
    "ground",
    "extern",
    "scenarios",
    "logic",
    "graphical",
    "circuit",
    "algebra",
    "compile",
    "tasks",
    "batch",
    "tensor",
    "compiled",
    "model",
    "cli",
    "__main__",
]


def modules():
    """Each source file, with the layer that it is in."""
    for path in (ROOT / "plp").rglob("*.py"):
        if path != ROOT / "plp/__init__.py":
            yield path, path.relative_to(ROOT / "plp").parts[0].removesuffix(".py")
    for path in (ROOT / "cli").rglob("*.py"):
        yield path, "cli"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_module_has_a_layer():
    assert {layer for _, layer in modules()} <= {*LAYERS, "programs"}


def test_no_module_imports_a_later_layer():
    rank = {layer: index for index, layer in enumerate(LAYERS)}
    backward = [
        f"{path.relative_to(ROOT)} imports {'.'.join(name)}"
        for path, layer in modules()
        for name in imports(path)
        # Importing plp itself, or a public name from it, is importing the model.
        if name[0] == "plp" and rank.get("".join(name[1:2]), rank["model"]) > rank.get(layer, 0)
    ]
    assert backward == []


def test_only_the_tensor_layer_imports_the_tensor_libraries():
    libraries = {"torch", "numba", "cirkit"}
    users = {layer for path, layer in modules() if libraries & {name[0] for name in imports(path)}}
    assert users <= {"tensor"}


def test_a_small_query_loads_no_library_that_it_does_not_need():
    script = "import sys; from plp.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "query", ROOT / "programs/alarm.pl"]
    output = subprocess.check_output(command, text=True)
    assert "0.58" in output
    heavy = {"clingo", "distributed", "matplotlib", "numba", "pandas", "rich", "torch"}
    assert not heavy & set(output.split())


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for path, _ in modules()}
    packages = {".".join(folder.parts).replace("cli", "plp.cli") for folder in folders}
    assert packages <= set(listed["packages"])
