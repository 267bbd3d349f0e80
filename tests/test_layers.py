"""Imports point one way, from later stages to earlier ones."""

import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = """errors hints limits costs graphs files extras plots distributions grammar syntax ir
    ground extern scenarios theory graphical circuit algebra compile lifted inference estimation
    batch tasks tensor api cli __main__""".split()  # noqa: SIM905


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
        # Importing plp itself, or a public name from it, is importing the API.
        if name[0] == "plp" and rank.get("".join(name[1:2]), rank["api"]) > rank.get(layer, 0)
    ]
    assert backward == []


def test_no_files_import_each_other_in_a_circle():
    names = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path, layer in modules()
        if layer != "cli"
    }
    needs = {
        name: {".".join(x if ".".join(x) in names else x[:-1]) for x in imports(path)} - {name}
        for name, path in names.items()
    }
    assert set(TopologicalSorter(needs).static_order()) >= set(names)


def test_a_task_names_no_compiler():
    allowed = {"offers", "router", "contest"}
    for path, layer in modules():
        used = {x[2] for x in imports(path) if x[:2] == ["plp", "compile"]}
        assert layer != "tasks" or path.name == "export.py" or used <= allowed, path


def test_only_the_tensor_layer_imports_the_tensor_libraries():
    libraries = {"torch", "numba", "cirkit"}
    users = {layer for path, layer in modules() if libraries & {name[0] for name in imports(path)}}
    assert users <= {"tensor"}


def test_a_small_query_loads_no_library_that_it_does_not_need():
    script = "import sys; from plp.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "query", ROOT / "programs/alarm.pl"]
    output = subprocess.check_output(command, text=True)
    assert "0.58" in output
    heavy = {"clingo", "distributed", "matplotlib", "numba", "numpy", "pandas", "rich", "torch"}
    assert not heavy & set(output.split())


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    folders = {path.parent.relative_to(ROOT) for path, _ in modules()}
    packages = {".".join(folder.parts).replace("cli", "plp.cli") for folder in folders}
    assert packages <= set(listed["packages"])
