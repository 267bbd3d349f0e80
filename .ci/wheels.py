"""Check that each required dependency has a wheel for every platform that plp supports."""

import subprocess
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

PYTHON = "3.11"
"""The oldest that plp runs on."""


def linux(machine):
    """Return the tags that glibc 2.28 accepts. pip derives older tags only for macOS."""
    return [f"manylinux{x}_{machine}" for x in ("2014", *(f"_2_{n}" for n in range(17, 29)))]


PLATFORMS = {
    ("linux", "x86_64"): linux("x86_64"),
    ("linux", "aarch64"): linux("aarch64"),
    ("darwin", "x86_64"): ["macosx_14_0_x86_64"],
    ("darwin", "arm64"): ["macosx_14_0_arm64"],
    ("win32", "AMD64"): ["win_amd64"],
}


def required(system, machine):
    """Yield the dependencies there. pip would evaluate their markers for this machine."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    there = {"sys_platform": system, "platform_machine": machine, "python_version": PYTHON}
    for requirement in map(Requirement, project["project"]["dependencies"]):
        if not requirement.marker or requirement.marker.evaluate(there):
            yield f"{requirement.name}{requirement.specifier}"


lacking = []
for platform, tags in PLATFORMS.items():
    with TemporaryDirectory() as folder:
        options = ["-q", "--only-binary=:all:", "--python-version", PYTHON, "--dest", folder]
        options += [f"--platform={tag}" for tag in tags]
        command = [sys.executable, "-m", "pip", "download", *options, *required(*platform)]
        if subprocess.run(command).returncode:
            lacking.append(" ".join(platform))
assert not lacking, f"a dependency has no wheel for {', '.join(lacking)}"
print("every dependency has wheels for all platforms")
