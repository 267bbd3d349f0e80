"""Interventions: an atom is cut off from its causes, and is given a truth value.

Each one has a *switch*, a goal that says where it is in force. That is `true` for a plain
intervention, a fact of probability zero for one that a compiled model may be given later, and
`'$supposed'` for a counterfactual, whose two worlds `twin.py` makes of the ground program.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple, TypeAlias

from plp.errors import (
    InconsistentEvidenceError,
    NonGroundError,
    TermTypeError,
    UnknownPredicateError,
)
from plp.ground.bindings import thaw, unify_all
from plp.ground.builtins import Builtin
from plp.ground.changes import ACTION, DO, INTERVENABLE, KEEP_OPEN, STATES, WHAT_IF
from plp.ground.database import indicators
from plp.ground.engine import Engine
from plp.ground.machine import Frame, Machine
from plp.ground.procedures import Entry, Procedure, entries_of
from plp.ground.rewrite import split_off, unless
from plp.ground.rivals import Rivals
from plp.ground.solver import Solver
from plp.ground.spelling import Spelling
from plp.ir.program import FALSE, TRUE, Atom, GroundProgram, Literal
from plp.ir.switches import SWITCH, WAYS_OUT, contradiction, switch_term
from plp.ir.twin import twinned
from plp.syntax.matching import match
from plp.syntax.program import USER, Clause
from plp.syntax.terms import (
    Real,
    Term,
    Terms,
    arguments,
    compound,
    is_a,
    is_ground,
    signature,
    signed,
    split_list,
    variable,
)
from plp.syntax.writer import show, write_term

Lister: TypeAlias = Callable[[Term], Iterable[Term]]
"""Gives the instances of a goal that may hold in the program without its interventions."""

_SUPPOSED = "$supposed"


class Setting(NamedTuple):
    """The atom has this value wherever the goals of the switch hold."""

    atom: Term
    value: bool
    clause: Clause
    switch: Terms = ()


class Interventions:
    """Rewrites the procedures of a loaded program, before anything is asked of it."""

    def __init__(self, engine: Engine, directives: Sequence[Clause], instances: Lister) -> None:
        self._engine, self._own, self._instances = engine, engine.database.user.own, instances
        self._supposed: Atom | None = None
        """The atom that holds in the counterfactual world alone, once a rule has read it."""
        self._supposition: Clause | None = None
        self._rewritten: list[Procedure] = []
        self._spelling = Spelling(engine.database)
        stated = defaultdict[object, list[tuple[Term, Clause]]](list)
        for directive in directives:
            goal = directive.body[0]
            stated[(signature(goal) or ("", 0))[0]].append(((*arguments(goal), goal)[0], directive))
        nodes = (split_list(states)[0] for states, _ in stated[STATES])
        self._rivals = Rivals(self._own, nodes)
        for declared, directive in stated[ACTION] if stated[KEEP_OPEN] else ():
            for name, arity in indicators(declared):
                action = compound(name, *map(variable, range(arity)))
                stated[INTERVENABLE] += ((x, directive) for x in self._listed(action))
        self._fixed = self._settings([*self._from_evidence(), *stated[DO]])
        open_ones = self._switched(stated[INTERVENABLE])
        supposed = [x._replace(switch=(_SUPPOSED,)) for x in self._settings(stated[WHAT_IF])]
        if supposed:
            self._supposition = supposed[0].clause
            self._engine.database.user.external[_SUPPOSED, 0] = Builtin(
                self._suppose, control=True, chance=True
            )
        for layer in (self._fixed, open_ones, supposed):  # a later one overrides an earlier one
            by_procedure = defaultdict[Procedure, list[Setting]](list)
            for setting in layer:
                by_procedure[self._procedure(setting.atom, setting.clause)].append(setting)
            for procedure, settings in by_procedure.items():
                self._rewrite(procedure, settings)
        engine.procedures_changed()

    def finished(
        self, ground: GroundProgram, real: Container[str]
    ) -> tuple[GroundProgram, dict[Literal, Literal]]:
        """Return the program with both its worlds, and the twin of each literal that has one.

        The evidence, and the observable atoms named in `real`, are about the real world.
        """
        self._check(ground)
        if self._supposed is None:
            return ground, {}
        ground, twins = twinned(ground, self._supposed)
        queries = {text: twins.get(x, x) for text, x in ground.queries.items()}
        observable = {t: x if t in real else twins.get(x, x) for t, x in ground.observable.items()}
        return replace(ground, queries=queries, observable=observable), twins

    def _check(self, ground: GroundProgram) -> None:
        if _SUPPOSED in ground.subqueried and self._supposition:
            message = "a `subquery` depends on this atom, and cannot be asked about both worlds"
            raise TermTypeError(message, self._supposition.span, "call the goal itself instead")
        done = {"\\+" * x.value + write_term(x.atom): x for x in self._fixed}
        for seen in ground.evidence:
            if seen.literal == FALSE and (setting := done.get(seen.text)):
                raise contradiction(write_term(setting.atom), setting.value, seen.span)
        if self._engine.options.fill:  # a deeper grounding may yet find a proof
            return
        for seen in (x for x in ground.evidence if x.literal == FALSE and self._fixed):
            message = f"the evidence `{seen.text}` cannot hold after the intervention"
            raise InconsistentEvidenceError(message, seen.span, WAYS_OUT)

    def _suppose(self, machine: Machine, frame: Frame) -> Frame | None:
        assert self._supposition is not None
        if "draws" in machine.engine.state:
            message = "a counterfactual needs a program that can be grounded whole"
            raise TermTypeError(message, self._supposition.span)
        if self._supposed is None:
            clause = Clause(self._supposition.span, (_SUPPOSED,), (Real(0),))
            self._supposed = machine.engine.formula.choose(clause, clause.heads, clause.labels)
            machine.engine.formula.switches.add(self._supposed)
        machine.body += (self._supposed,)
        return frame[3]

    def _from_evidence(self) -> Iterator[tuple[Term, Clause]]:
        """Take the clauses `evidence(do(L))` out of the evidence."""
        for key in () if ("do", 1) in self._own else (("evidence", 1), ("evidence", 2)):
            procedure = self._own.get(key)
            if procedure is None:
                continue
            entries = [x for x in procedure.entries if is_a(arguments(x[1])[0], "do", 1)]
            for _, head, clause, _ in entries:
                found = Solver(self._engine).solve(head, clause) if clause.body else {head: TRUE}
                for fact, literal in found.items():
                    action, value = (*arguments(fact), "true")[:2]
                    if value != "true" or literal != TRUE or clause.labels:
                        hint = "write `evidence(do(a)).` or `evidence(do(\\+a)).`"
                        raise TermTypeError("an intervention is certain", clause.span, hint)
                    yield arguments(action)[0], clause
            if entries:
                taken = {entry[0] for entry in entries}
                kept = (entry for entry in procedure.entries if entry[0] not in taken)
                procedure.redefine(kept, as_written=True)

    def _settings(self, stated: Iterable[tuple[Term, Clause]]) -> list[Setting]:
        found: dict[Term, Setting] = {}
        for literal, clause in stated:
            atom, value = signed(literal)
            self._check_known(atom, clause)
            atoms = self._ground_instances(atom, clause) if value else [atom]
            for setting in (y for x in atoms for y in self._implied(Setting(x, value, clause))):
                if found.setdefault(setting.atom, setting).value != setting.value:
                    raise InconsistentEvidenceError(
                        f"the interventions make `{show(setting.atom)}` both true and false",
                        clause.span,
                        "keep one; making one value of a disjunction true makes the others false",
                    )
        return list(found.values())

    def _switched(self, stated: Iterable[tuple[Term, Clause]]) -> list[Setting]:
        """Add two facts for each atom. Those that make rivals true are heads of one disjunction."""
        atoms: dict[Term, Clause] = {}
        for literal, clause in stated:
            self._check_known(pattern := signed(literal)[0], clause)
            atoms |= dict.fromkeys(self._ground_instances(pattern, clause), clause)
        settings: list[Setting] = []
        groups: dict[frozenset[Term], list[Term]] = {}
        for atom, clause in atoms.items():
            on, off, rivals = (
                switch_term(atom, True),
                switch_term(atom, False),
                self._rivals.of(atom),
            )
            settings += self._implied(Setting(atom, True, clause, (on,)))
            settings += self._implied(Setting(atom, False, clause, (off,)))
            groups.setdefault(frozenset([atom, *rivals]), []).append(on)
            groups[frozenset([off])] = [off]
        database, span = self._engine.database, next((c.span for c in atoms.values()), None)
        if span:
            database.define(USER, (SWITCH, 1), shown_as="do").is_relation = True
            facts = [Clause(span, (*heads,), (Real(0),) * len(heads)) for heads in groups.values()]
            database.load(facts)
            for fact in facts:  # also those that no answer depends on
                self._engine.formula.switches.add(self._engine.formula.choose_ground(fact))
        return settings

    def _implied(self, setting: Setting) -> list[Setting]:
        """Return the setting, and what follows for the other values of the same variable."""
        is_binary = len(self._rivals.states.get(setting.atom, ())) == 2
        rivals = self._rivals.of(setting.atom) if setting.value or is_binary else ()
        return [setting, *(setting._replace(atom=x, value=not setting.value) for x in rivals)]

    def _procedure(self, atom: Term, clause: Clause) -> Procedure:
        key, user = signature(atom), self._engine.database.user
        target = key and user[key]
        if key is not None and target is None:
            error = self._engine.database.unknown(key, user)
            raise UnknownPredicateError(error.message, clause.span, error.hint)
        if type(target) is not Procedure or user.database.namespace(target.module).is_library:
            message = f"`{show(atom, clause.variables)}` is no atom of the model"
            raise TermTypeError(message, clause.span, "name one atom, as `pill` or `\\+pill`")
        return target

    def _check_known(self, atom: Term, clause: Clause) -> None:
        """Refuse an atom that can never hold, and has an argument that the program never names."""
        self._procedure(atom, clause)
        strange = [x for x in arguments(atom) if is_ground(x) and x not in self._spelling.mentioned]
        if not strange:
            return
        try:
            if any(True for _ in self._instances(atom)):
                return
        except NonGroundError:
            return
        names = [term for term in self._spelling.mentioned if type(term) is str]
        near = get_close_matches(show(strange[0]), names, 1)
        hint = f"did you mean `{near[0]}`?" if near else f"`{show(strange[0])}` occurs nowhere"
        message = f"`{show(atom, clause.variables)}` is no atom of the model"
        raise UnknownPredicateError(message, clause.span, hint)

    def _listed(self, action: Term) -> list[Term]:
        try:
            return [action] if is_ground(action) else list(self._instances(action))
        except NonGroundError:
            return []

    def _ground_instances(self, atom: Term, clause: Clause) -> list[Term]:
        found = self._listed(atom)
        if not found or not all(map(is_ground, found)):
            message = f"the instances of `{show(atom, clause.variables)}` cannot be listed"
            raise NonGroundError(message, clause.span, "name each atom that is meant")
        return found

    def _rewrite(self, procedure: Procedure, settings: Sequence[Setting]) -> None:
        """Make an atom hold where its own clauses say so and it is not cut, or where it is set."""
        database, module = self._engine.database, procedure.module
        # Recursion that has been made linear is only the same while the relation is transitive.
        is_linear = (f"$step {procedure.name}", 2) in database.namespace(module).own
        is_first = is_linear and procedure not in self._rewritten
        entries = list(procedure.written if is_first else procedure.entries)
        self._rewritten.append(procedure)
        always = {setting.atom for setting in settings if not setting.switch}
        entries = [entry for entry in entries if entry[1] not in always]
        heads = {entry[1] for entry in entries}
        general = [head for head in heads if not is_ground(head)]
        cuts = [x for x in settings if x.atom in heads or _may_meet(x.atom, general, heads)]
        if cuts:
            number = len(self._rewritten)
            # Facts that no cut is about stay where they are, and keep their names.
            spared = _spared(entries, cuts) if procedure.is_relation else set()
            moved = [entry for entry in entries if entry[1] not in spared]
            own = split_off(procedure, f"own {number}", moved, database)
            cut = split_off(procedure, f"cut {number}", _rules(cuts, module), database)
            rule = unless(procedure, own, cut, moved[0][2].span)
            entries = entries_of([rule]) + [entry for entry in entries if entry[1] in spared]
        added = _rules([setting for setting in settings if setting.value], module)
        procedure.redefine([*added, *entries])
        procedure.is_relation &= not cuts and not any(entry[2].body for entry in added)


def _may_meet(atom: Term, general: Iterable[Term], heads: Iterable[Term]) -> bool:
    others = general if is_ground(atom) else heads
    return any(unify_all(thaw([atom]), thaw([head]), []) for head in others)


def _spared(facts: Iterable[Entry], cuts: Sequence[Setting]) -> set[Term]:
    atoms = {cut.atom for cut in cuts}
    patterns = [atom for atom in atoms if not is_ground(atom)]
    heads = {entry[1] for entry in facts} - atoms
    return {head for head in heads if all(match(pattern, head) is None for pattern in patterns)}


def _rules(settings: Iterable[Setting], module: str) -> list[Entry]:
    clauses = (
        x.clause._replace(heads=(x.atom,), labels=(), body=x.switch, module=module)
        for x in settings
    )
    return entries_of(c._replace(variables=()) if is_ground(c.heads[0]) else c for c in clauses)
