"""The answers under uncertain parameters, in each format."""

from typing import TYPE_CHECKING

from plp.cli import formats

if TYPE_CHECKING:
    from plp.batch.draws import Spread


def report(found: "Spread", form: str) -> str:
    quantiles = {
        atom: {f"{q:g}": x for q, x in own.items()} for atom, own in found.quantiles.items()
    }
    if form == "json":
        return formats.as_json({"answers": found, **vars(found), "quantiles": quantiles})
    levels = list(next(iter(quantiles.values()), ()))
    if form == "csv":
        rows = ((atom, found[atom], *quantiles[atom].values()) for atom in sorted(found))
        return formats.as_csv([("atom", "probability", *levels), *rows])
    summary = f"% means of {found.draws:,} draws"
    if round(found.effective_draws) < found.draws:
        summary += f", worth {found.effective_draws:,.0f}"
    if form == "prolog":
        return f"{formats.ANSWERS[form](found)}{summary}\n"
    cells = {
        atom: f"{found[atom]:<10.4g} [{', '.join(f'{x:.4g}' for x in own.values())}]"
        for atom, own in quantiles.items()
    }
    return f"{formats.table(cells, '')}{summary}; quantiles {', '.join(levels)}\n"
