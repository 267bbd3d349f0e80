"""The commands. `export chain-graph` is the module `export_chain_graph`, imported when it is run.

A module has `configure(parser)` and `run(args)`, which may return an exit status. Its docstring is
the command's help, and ends in an example.
"""

COMMANDS = {
    "query": "the probability of each query, given the evidence",
    "batch": "answers for each scenario of a CSV, JSON Lines or query file",
    "compile": "store a circuit that `query` and `batch` take in place of the model",
    "mpe": "the most probable world, given the evidence",
    "map": "the most probable joint value of the queries",
    "sample": "exact samples, given the evidence",
    "learn": "fit the t(_) labels to examples",
    "decide": "the decisions with the highest expected utility",
    "explain": "the best proofs of an atom, and the labels that matter most to it",
    "count": "how many of some atoms are true",
    "suggest": "what to observe next, to learn most about a query",
    "entropy": "how uncertain the world is, and how far from another setting's",
    "utility": "the mean and the variance of the total utility",
    "polynomial": "a polynomial of some atoms' joint distribution",
    "import": "a Bayesian network file as a program",
    "analyze": "what kind of program it is, and what answering it will cost",
    "export ground": "the ground program",
    "export cnf": "the weighted CNF, as DIMACS",
    "export sdd": "the compiled SDD and its vtree",
    "export circuit": "the circuit as layers of index arrays, for other tensor frameworks",
    "export bn": "the Bayesian network of an acyclic program, for other tools or as a picture",
    "export chain-graph": "the chain graph of the completion and the loop formulas",
    "export graph": "the ground dependency graph, as DOT or as a picture",
}
