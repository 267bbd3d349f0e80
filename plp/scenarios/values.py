"""Which atom is meant by a cell that holds a value, as `rain` does under `weather(_)`."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from plp.errors import TermTypeError
from plp.scenarios.cells import shown, truth_word
from plp.syntax.spreadsheets import COULD_BE_THOUSANDS
from plp.syntax.states import plain
from plp.syntax.terms import Term


class Values:
    """Finds a value as it is, or as the only one that a spreadsheet could have made the cell of."""

    def __init__(self, instances: Mapping[str, Sequence[Term]]) -> None:
        """`instances` has, for each atom, what the variables of the column's name stand for."""
        self.atoms = {plain(found[0]): atom for atom, found in instances.items() if len(found) == 1}
        self._alike: defaultdict[str, list[str]] = defaultdict(list)
        for value, atom in self.atoms.items():
            self._alike[_loosely(value)].append(atom)
        self._by_truth: dict[bool | None, str] = {}
        if len(self.atoms) == 2 and all(map(str.isalpha, self.atoms)):
            by_truth = {truth_word(value): atom for value, atom in self.atoms.items()}
            self._by_truth = by_truth if by_truth.keys() == {True, False} else {}

    def find(self, cell: object) -> str | None:
        """Return the cell's atom. For values such as `yes` and `no`, any truth value does."""
        text = str(cell).strip()
        if text in self.atoms:
            return self.atoms[text]
        alike = self._alike.get(_loosely(text), ())
        if alike and COULD_BE_THOUSANDS.fullmatch(text) and re.sub("[.,]", "", text) in self.atoms:
            raise TermTypeError(
                f"`{shown(text)}` could have decimals or thousands",
                hint="save the numbers with a decimal point and without separators",
            )
        return alike[0] if len(alike) == 1 else self._by_truth.get(truth_word(text))


def _loosely(text: str) -> str:
    """Strip what a spreadsheet or a data frame changes: case, quotes, a trailing `.0`."""
    text = text.strip("'\"").casefold()
    if re.fullmatch(r"-?\d+[.,]\d+", text):
        return text.replace(",", ".").rstrip("0").rstrip(".")
    return text
