"""The format of the UAI inference competitions: numbered variables, scopes, then tables."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray


def write_factors(
    kind: Literal["BAYES", "MARKOV"],
    sizes: Sequence[int],
    factors: Sequence[tuple[Sequence[int], NDArray[np.float64]]],
) -> str:
    """Each factor is a scope and a table with an axis for each variable of that scope."""
    lines = [kind, str(len(sizes)), " ".join(map(str, sizes)), str(len(factors))]
    lines += (" ".join(map(str, (len(scope), *scope))) for scope, _ in factors)
    for _, table in factors:
        lines += ["", str(table.size), " ".join(map(repr, table.ravel().tolist()))]
    return "\n".join(lines) + "\n"
