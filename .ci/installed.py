"""Check an installed plp, without extras, against the checkout that is named as the argument."""

import json
import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import plp

checkout, package = Path(sys.argv[1]), Path(plp.__file__).parent
assert checkout not in package.parents, "this is the checkout, not an installed copy"

folders = ["plp", "cli", "grammar", "programs"]
listed = subprocess.check_output(["git", "-C", checkout, "ls-files", *folders], text=True)
missing = [path for path in listed.split() if not (package / path.removeprefix("plp/")).exists()]
assert not missing, f"not installed, so add them to pyproject.toml: {missing}"
assert not any(map(find_spec, folders[1:])), "a folder was installed outside the package"

for program in [Path(sys.executable).with_name("plp")], [sys.executable, "-m", "plp"]:
    for compiler in "sdd", "tables":
        options = ["--format", "json", "--compiler", compiler]
        output = subprocess.check_output(
            [*program, "query", package / "programs/alarm.pl", *options]
        )
        assert math.isclose(json.loads(output)["answers"]["calls(1)"], 0.58)
print("every file is installed, and both compilers answer")
