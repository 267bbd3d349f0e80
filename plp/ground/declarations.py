"""Follows the directives that say what names mean. They hold for the whole program."""

from collections.abc import Sequence

from plp.errors import FileError, PlpError, TermTypeError, UnknownPredicateError
from plp.ground.database import AUTOLOADED, Namespace, indicators
from plp.ground.engine import Engine
from plp.hints import Hint
from plp.syntax.clause import QUESTIONS
from plp.syntax.program import Clause
from plp.syntax.terms import (
    Signature,
    Term,
    arguments,
    is_a,
    signature,
    split_list,
    struct,
)
from plp.syntax.writer import show

# Any predicate may be spread over files; the rest is mostly how cplint is loaded.
_WITHOUT_EFFECT = {
    0: "pita pitaind mc kbest viterbi endif",
    1: "discontiguous multifile style_check meta_predicate use_rendering action",
    2: "set_prolog_flag set_pita set_pitaind set_mc use_rendering",
}
# The settings that would change the answers, each with the value that plp works by.
_FIXED_SETTINGS: dict[Term, str] = {
    **dict.fromkeys(("depth_bound", "single_var"), "false"),
    **dict.fromkeys(("prefer_rationals", "var_prefix"), "false"),
    "double_quotes": "string",
    "character_escapes": "true",
    "rational_syntax": "compatibility",
    "float_rounding": "to_nearest",
}
_SETTERS = ("set_prolog_flag", 2), ("set_pita", 2), ("set_pitaind", 2), ("set_mc", 2)
_INSTEAD: dict[Term, str] = {
    "depth_bound": Hint("bound the answers with {anytime}", "count the depth in an argument"),
    "single_var": "for one choice per clause, put its label on a fact without variables",
    "double_quotes": "use `atom_codes`",
}
_FACTS = *QUESTIONS, ("utility", 2)
_CONDITIONALS = ("if", 1), ("elif", 1), ("else", 0)
_UNKNOWN_FAILS = struct("unknown", ("fail",)), struct("set_prolog_flag", ("unknown", "fail"))
_CPLINT_TEST = struct("if", (struct("current_predicate", (struct("/", ("use_rendering", 1)),)),))
_NEEDLESS_LIBRARIES = (
    "builtin",
    "pita",
    "pitaind",
    "mcintyre",
    "kbest",
    "viterbi",
    "cplint_util",
    "cplint_r",
)
_LEARNERS = ("slipcover", "lemur", "liftcover", "phil", "pascal")


def declare(directives: Sequence[Clause], engine: Engine) -> tuple[Clause, ...]:
    """Follow the declarations, and return the directives that are left to run, in order."""
    if engine.options.predicates:
        from plp.ground.external import install

        install(engine.options.predicates, engine.database.user)
    for directive in directives:
        for goal in directive.body:
            if is_a(goal, "module", 2):
                _declare(goal, directive, engine)
    now, last = [], []
    for directive in directives:
        goals = [goal for goal in directive.body if not _declare(goal, directive, engine)]
        if len(goals) == 1 and signature(goals[0]) in (
            ("initialization", 1),
            ("initialization", 2),
        ):
            last.append(directive._replace(body=(struct("once", arguments(goals[0])[:1]),)))
        elif goals:
            now.append(directive._replace(body=tuple(goals)))
    return (*now, *last)


def _declare(goal: Term, directive: Clause, engine: Engine) -> bool:
    """Follow a declaration, or return False if the goal is none."""
    database, args = engine.database, arguments(goal)
    namespace, key = database.namespace(directive.module), signature(goal)
    try:
        if key == ("module", 2):
            namespace.exports = indicators(args[1])
        elif key == ("use_module", 2):
            _use(args[0], args[1], namespace, engine)
        elif key == ("dynamic", 1):
            for name in indicators(args[0]):
                procedure = database.define(directive.module, name)
                procedure.dynamic, procedure.is_relation = True, False
        elif key == ("table", 1):
            indicators(args[0])  # refuses tabling with modes, which would change the answers
        elif key in _SETTERS and _FIXED_SETTINGS.get(args[0], args[1]) != args[1]:
            message = f"the setting `{show(args[0])}` is always `{_FIXED_SETTINGS[args[0]]}` in plp"
            raise TermTypeError(message, hint=_INSTEAD.get(args[0], "remove this directive"))
        elif key in _FACTS and len(directive.body) == 1:
            hint = f"write it as a fact: `{show(goal, directive.variables)}.`"
            raise TermTypeError("as a directive, this would state nothing", hint=hint)
        elif key in _CONDITIONALS and key not in namespace.own and goal != _CPLINT_TEST:
            hint = "keep the clauses that apply, and remove the others"
            raise TermTypeError("plp has no conditional compilation", hint=hint)
        elif goal in _UNKNOWN_FAILS:
            database.unknown_fails = True
        elif key is None or key[0] not in _WITHOUT_EFFECT.get(key[1], "").split():
            return goal == _CPLINT_TEST
        else:
            return key not in namespace.own
    except PlpError as error:
        raise engine.located(error, directive, None) from None
    return True


def _use(source: Term, imports: Term, importer: Namespace, engine: Engine) -> None:
    database, (name,) = engine.database, arguments(source)
    if is_a(source, "python", 1):
        if not engine.options.allow_python:
            hint = Hint("if you trust the program and that file, pass {allow_python}")
            raise FileError(f"the program would run the Python file `{name}`", hint=hint)
        from plp.ground.external import install, run_file

        install(run_file(str(name)), importer)
    elif is_a(source, "module", 1):
        _import(database.namespace(str(name)), imports, importer)
    else:
        name = name.removesuffix(".pl").removesuffix(".py") if type(name) is str else show(name)
        if name in _LEARNERS:
            instead = "`plp learn` learns the probabilities of given clauses, labelled `t(_)`"
            raise FileError(f"plp does not support cplint's library `{name}`", hint=instead)
        if name not in _NEEDLESS_LIBRARIES and (name not in AUTOLOADED or imports != "all"):
            _import(database.library(name), imports, importer)


def _import(exporter: Namespace, imports: Term, importer: Namespace) -> None:
    names: dict[Signature, Signature] = {key: key for key in exporter.exports}
    if imports != "all":
        is_exception = is_a(imports, "except", 1)
        names = names if is_exception else {}
        for entry in split_list(arguments(imports)[0] if is_exception else imports)[0]:
            indicator, alias = arguments(entry) if is_a(entry, "as", 2) else (entry, None)
            for key in indicators(indicator):
                names.pop(key, None)
                if alias is not None or not is_exception:
                    names[str(alias or key[0]), key[1]] = key
    for local, key in names.items() if exporter is not importer else ():
        importer.imported[local] = exporter, key
        importer.database.forget(local)
        if key not in exporter.exports and exporter[key] is None:
            raise UnknownPredicateError(f"the module has no `{key[0]}/{key[1]}` to import")
