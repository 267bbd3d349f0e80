"""The natural order of atoms, in which `y(2)` comes before `y(10)`."""

import re
from decimal import Decimal

_NUMBER = re.compile(r"((?:(?<=[(,\[])-)?\d+(?:\.\d+(?:e[-+]?\d{1,3})?)?)")


def natural_key(atom: str) -> list[str | Decimal]:
    return [Decimal(part) if place % 2 else part for place, part in enumerate(_NUMBER.split(atom))]
