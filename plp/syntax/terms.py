"""Terms."""

from collections.abc import Hashable
from typing import TypeAlias

Term: TypeAlias = Hashable
