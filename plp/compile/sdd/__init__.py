"""The SDD compiler. It takes every stratified part."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name in ("SddPlan", "compile_sdd"):
        from plp.compile.sdd import compiler

        return getattr(compiler, name)
    raise AttributeError(name)
