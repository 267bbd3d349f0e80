"""The commands. `export chain-graph` is the module `export_chain_graph`, imported when it is run.

A module has `configure(parser)` and `run(args)`, which may return an exit status. Its docstring is
the command's help, and ends in an example.
"""

COMMANDS = {
    "query": "the probability of each query, given the evidence",
    "batch": "answers for each scenario of a CSV, JSON Lines or query file",
    "compile": "store a circuit that `query` and `batch` take in place of the model",
    "export ground": "the ground program",
    "export cnf": "the weighted CNF, as DIMACS",
    "export sdd": "the compiled SDD and its vtree",
}
