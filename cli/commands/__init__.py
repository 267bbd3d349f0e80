"""The commands, a module each. `export chain-graph` is `export_chain_graph`, imported when run.

A module has `OPTIONS` and `run(args)`, which returns the result unless it has written it itself.
The docstring is the command's help: it opens with a summary, and ends in an example.
"""

import os

COMMANDS = {
    module.replace("_", " ", 1).replace("_", "-"): f"{__name__}.{module}"
    for module, extension in map(os.path.splitext, sorted(os.listdir(__path__[0])))
    if extension == ".py" and module[0].isalpha()
}
"""The module of each command."""
