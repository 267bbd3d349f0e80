"""The commands, a module each. `export chain-graph` is `export_chain_graph`, imported when run.

A module has `OPTIONS` and `run(args)`, which returns the result unless it has written it itself.
The docstring is the command's help: it opens with a summary, and ends in an example.
A new command also gets its place in `_PURPOSES`.
"""

import os

COMMANDS = {
    module.replace("_", " ", 1).replace("_", "-"): f"{__name__}.{module}"
    for module, extension in map(os.path.splitext, sorted(os.listdir(__path__[0])))
    if extension == ".py" and module[0].isalpha()
}
"""The module of each command."""

_PURPOSES = {
    "ask how probable something is": "query batch shell count utility",
    "find likely worlds, and reasons": "mpe map sample explain",
    "learn from data, and decide": "learn decide suggest",
    "study a program": "analyze entropy polynomial",
    "store it, or exchange it with other tools": "compile import export",
}
GROUPS = {
    purpose: [name for word in words.split() for name in COMMANDS if name.split()[0] == word]
    for purpose, words in _PURPOSES.items()
}
"""The commands by what people want to do, as `plp --help` lists them."""
