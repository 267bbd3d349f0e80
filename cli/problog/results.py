"""Results in ProbLog's layouts. Each function takes the place of the command that it is given."""

import sys
from collections.abc import Callable, Iterator
from itertools import chain
from time import perf_counter
from typing import TYPE_CHECKING

import plp
from plp.cli import formats, messages, output
from plp.cli.options import Arguments
from plp.cli.output import Result
from plp.errors import LimitError, PlpError
from plp.syntax.matching import instantiated
from plp.syntax.program import Program
from plp.syntax.terms import join
from plp.syntax.writer import Style, write_term

if TYPE_CHECKING:
    from plp.tasks.sample import Samples

Command = Callable[[Arguments], Result | None]

_SAMPLES_OF_AN_ESTIMATE = 100_000


def each_file(query: Command, args: Arguments) -> Result | None:
    """Answer each file as a program of its own, unless they are to be combined."""
    if "-" in args.problog and len(args.files) > 1:
        args.files.pop()
    if len(args.files) == 1 or "--combine" in args.problog:
        return query(args)
    has_failed = False
    with output.opened(args.output) as stream:
        for path in list(args.files):
            output.write(None, f"Results for {path}:\n")
            args.files = [path]
            try:
                result = query(args)
                sys.stdout.flush()  # what the program itself printed comes first
                output.write_to(stream, result or "")
            except PlpError as error:
                messages.show(error, vars(args))
                has_failed = True
    if has_failed:
        sys.exit(1)
    return None


def learnt(learn: Command, args: Arguments) -> Result | None:
    """Return the log-likelihood, the probabilities, their heads and the number of iterations."""
    settings = args.settings("iterations", "tolerance", "pseudo_count", "restarts", "seed")
    examples = [*args.files[1:], *args.scenarios]
    model = args.model(args.files[:1])
    fit = model.learn(*examples, compiler=args.compiler, **settings)
    if path := args.problog.get("--output-model"):
        output.write(path, fit.program)
    found = list(_parameters(model.program, fit.model.program))
    names, weights = ", ".join(name for name, _ in found), [round(p, 8) for _, p in found]
    return f"{fit.log_likelihood} {weights} [{names}] {fit.iterations}\n"


def _parameters(written: Program, fitted: Program) -> Iterator[tuple[str, float]]:
    """Yield each learnt probability after its head and label, as in `t(0.4,1)::p(1)`."""
    from plp.tasks.learning.parameters import is_learnt

    originals = {x.span: x for x in written.clauses if any(map(is_learnt, x.labels))}
    for clause in fitted.clauses:
        if clause.labels and (original := originals.get(clause.span)):
            general, special = (join(",", (*x.heads, *x.body)) for x in (original, clause))
            style = Style(names=clause.variables)
            for label, head, value in zip(
                original.labels, clause.heads, clause.labels, strict=True
            ):
                if is_learnt(label) and isinstance(value, float):
                    own = instantiated(label, general, special)
                    yield f"{write_term(own, style)}::{write_term(head, style)}", float(value)


def decisions(decide: Command, args: Arguments) -> Result | None:
    if args.format != "text":
        return decide(args)
    best = args.model().decide(args.evidence, compiler=args.compiler)
    return f"{formats.table(best.decisions, '<2d')}SCORE: {best.utility}\n"


def samples(sample: Command, args: Arguments) -> Result:
    """Return the true queries of each sample, or how often each query is true."""
    model, facts = args.model(), list[str]()
    if "--with-facts" in args.problog:
        from plp.scenarios.facts import Facts

        facts += Facts.of(model.ground(args.queries, args.evidence)).outcomes
    is_estimate = "--estimate" in args.problog
    is_open = is_estimate and args.n == 1 and args.problog.get("-N", "0") == "0"
    blocks = model.stream_samples(
        [*args.queries, *facts],
        args.evidence,
        n=_SAMPLES_OF_AN_ESTIMATE if is_open else args.n,
        **args.settings("seed", "full", "compiler"),
    )
    if is_estimate:
        return _estimate(blocks)
    between, separator = (" ", "") if "--oneline" in args.problog else ("\n", "-" * 16 + "\n")
    texts = (
        "".join(f"{separator}{between.join(lines)}\n" for lines in _lines(block, facts, args))
        for block in blocks
    )
    return chain([next(texts).removeprefix(separator)], texts)


def _lines(block: "Samples", facts: list[str], args: Arguments) -> Iterator[list[str]]:
    atoms, as_evidence = block.atoms, "--as-evidence" in args.problog
    if "--strip-tag" in args.problog:
        atoms = [_untagged(plp.Term.parse(atom)) for atom in atoms]
    form, signed = "evidence({})." if as_evidence else "{}.", set(facts)
    pairs = [
        (form.format(f"\\+{goal}") if as_evidence or goal in signed else "", form.format(goal))
        for goal in map(formats.argument, atoms)
    ]
    numbers = {} if as_evidence else block.numbers
    for place, row in enumerate(block.values.tolist()):
        lines = [pair[holds] for pair, holds in zip(pairs, row, strict=True)]
        lines += (f"{x} = {own[place]}." for x, own in numbers.items() if own[place] is not None)
        yield list(filter(None, lines))


def _untagged(atom: "plp.Term") -> str:
    from plp.syntax.values import to_term

    return write_term(to_term(atom.args[0], [])) if atom.args else atom


def _estimate(blocks: Iterator["Samples"]) -> str:
    """Count the samples. As in ProbLog, a timeout ends the sampling and not the run."""
    start, drawn, counts = perf_counter(), 0, dict[str, int]()
    try:
        for block in blocks:
            drawn += len(block.values)
            for atom, count in zip(block.atoms, block.values.sum(axis=0).tolist(), strict=True):
                counts[atom] = counts.get(atom, 0) + count
    except LimitError as error:
        if not drawn:
            raise
        messages.show(plp.PlpWarning(*error.args))
    rate = drawn / (perf_counter() - start)
    heading = f"% Probability estimate after {drawn} samples ({rate:.4f} samples/second):\n"
    return heading + formats.table({atom: count / drawn for atom, count in counts.items()})
