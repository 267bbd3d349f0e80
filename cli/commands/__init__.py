"""The commands. `export chain-graph` is the module `export_chain_graph`, imported when it is run.

A module has `configure(parser)` and `run(args)`, which may return an exit status. Its docstring is
the command's help, and ends in an example.
"""

COMMANDS = {
    "query": "the probability of each query, given the evidence",
    "export ground": "the ground program",
    "export cnf": "the weighted CNF, as DIMACS",
    "export sdd": "the compiled SDD and its vtree",
}
