"""Prepare a factor graph for a plan that sums everything else before it maximises some literals."""

from collections import defaultdict
from collections.abc import Collection

from plp.ir.program import TRUE, Literal
from plp.theory.factors.graph import CONSTANT, Factor, FactorGraph, Layout, Variable


def set_apart(graph: FactorGraph, last: Collection[Literal]) -> tuple[FactorGraph, list[Variable]]:
    """Return the same distribution, with variables whose values say no more than these literals do.

    Every family also gets a factor of one, as it takes a join to sum out what it holds alone.
    """
    literals_of = defaultdict(list)
    for literal in last:
        literals_of[graph.meaning[literal][0]].append(literal)
    literals_of.pop(CONSTANT, None)
    # Support states and partial results must be summed out, and go only with their variable.
    partial = {gate.output for gate in graph.gates}
    partial.update(f.scope[-1] for family in graph.families for f in family if f.layout.derivation)
    sizes, families, meaning = list(graph.sizes), list(graph.families), dict(graph.meaning)
    variables = []
    for variable, literals in literals_of.items():
        masks = [meaning[literal][1] for literal in literals]
        truths = [tuple(mask >> value & 1 for mask in masks) for value in range(sizes[variable])]
        classes = {truth: index for index, truth in enumerate(dict.fromkeys(truths))}
        if len(classes) == len(truths) and variable not in partial:
            variables.append(variable)
            continue
        copy, lengths = len(sizes), (len(truths), len(classes))
        cells = [value * len(classes) + classes[truth] for value, truth in enumerate(truths)]
        families.append([Factor((variable, copy), Layout(lengths, cells), (TRUE,) * len(truths))])
        sizes.append(len(classes))
        variables.append(copy)
        for place, literal in enumerate(literals):
            meaning[literal] = copy, sum(truth[place] << value for truth, value in classes.items())
    one = Factor((), Layout((), [0]), (TRUE,))
    families = [[*family, one] for family in families]
    return graph._replace(sizes=sizes, families=families, meaning=meaning), variables
