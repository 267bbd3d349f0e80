"""Draws worlds from a mixture, and weighs each to make up for it.

A *tilt* is a component that gives every choice probabilities of its own. A *reason* is one that
forces a few outcomes and leaves the other choices as they are, so there may be thousands of them.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices, Values
from plp.estimation.noise import Weigher
from plp.estimation.reasons import helpful
from plp.inference.simulation import Batch, Simulator, unpack
from plp.theory.theory import Outcomes

_CELLS_PER_BATCH = 1 << 23
_LEAST_WORLDS = 256
_WORDS_AT_ONCE = 1 << 16
_FAINT = -60
"""The logarithm of a share that counts for nothing. Smaller ones are slow to work with."""
_NEVER = -1e4
"""The logarithm of zero, in a form that a product with zero can bear."""


class Reasons(NamedTuple):
    outcomes: Indices
    """Those of all the reasons in a row, as places in `Space.outcomes`. None is without any."""
    sizes: Indices
    shares: Values
    """They add up to 1, unless there is no reason."""

    @property
    def starts(self) -> Indices:
        return np.asarray(self.sizes.cumsum() - self.sizes)


NO_REASONS = Reasons(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


class Mixture(NamedTuple):
    tilts: Values
    """A row for each, with the probability of each outcome."""
    reasons: Reasons
    shares: Values
    """Of each tilt, and last of all the reasons together."""


class Drawn(NamedTuple):
    batch: Batch
    log_likelihoods: Values
    """The part of each world's weight that comes from the evidence."""
    outcomes: Truths
    """A row for each outcome, with the worlds that have it and read its choice."""
    origins: Values
    """A row for each of the mixture's shares, with the chance that each world came from there."""
    ends: Indices
    """Where the worlds that did come from each end."""


class Space:
    """The choices that a mixture makes: those that the simulator does not steer."""

    def __init__(self, weigher: Weigher) -> None:
        self.weigher, self._choices = weigher, sorted(_unsteered(weigher), key=len, reverse=True)
        self.outcomes = [x for choice in self._choices for x in choice]
        sizes = np.array([len(choice) for choice in self._choices], int)
        self._starts, self._choice = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        self._place = np.arange(len(self.outcomes)) - self._starts[self._choice]
        self._by_place = [self._starts[sizes > x] + x for x in range(sizes.max(initial=1))]
        chances = [p for choice in self._choices for p in weigher.chances[choice[0]]]
        self.prior = self.normalised(np.array(chances, float))
        self.wanted = helpful(weigher.whole, weigher.whole.evidence)
        self.guards = {
            x: guard
            for choice in self._choices
            if (guard := weigher.guards.get(choice[0])) and not self.wanted.isdisjoint(choice)
            for x in choice
        }
        """Where its guard fails, an outcome needs no weight. A reason with it proves the guard."""
        self.batch = min(max(_CELLS_PER_BATCH // (len(chances) + 64), _LEAST_WORLDS), weigher.batch)
        """How many worlds to run at once."""

    def totals(self, values: Values) -> Values:
        """Return for each outcome the sum over its choice."""
        return np.asarray(np.add.reduceat(values, self._starts, axis=-1)[..., self._choice])

    def normalised(self, values: Values) -> Values:
        return values / self.totals(values)

    def log_chances(self, outcomes: Indices, sizes: Indices) -> Values:
        """Return the logarithm of each reason's probability."""
        return np.add.reduceat(np.log(self.prior[outcomes]), sizes.cumsum() - sizes)

    def run(self, mixture: Mixture, count: int, rng: np.random.Generator) -> Batch:
        return self.draw(mixture, count, rng).batch

    def draw(self, mixture: Mixture, count: int, rng: np.random.Generator) -> Drawn:
        ends = rng.multinomial(count, mixture.shares).cumsum()
        picks = self._picks([*mixture.tilts, self.prior], ends, rng)
        reasons, tilted = mixture.reasons, int(ends[-2])
        if tilted < count:
            which = rng.choice(len(reasons.shares), count - tilted, p=reasons.shares)
            sizes = reasons.sizes[which]
            offsets = (reasons.starts[which] - (sizes.cumsum() - sizes)).repeat(sizes)
            forced = reasons.outcomes[np.arange(len(offsets)) + offsets]
            picks[self._choice[forced], np.arange(tilted, count).repeat(sizes)] = self._place[
                forced
            ]
        outcomes = picks[self._choice] == self._place.astype(picks.dtype)[:, None]
        rows = np.packbits(outcomes, axis=1, bitorder="little")
        given = {
            x: int.from_bytes(row, "little") for x, row in zip(self.outcomes, rows, strict=True)
        }
        batch = self.weigher.run(count, rng, given)
        if self.guards:
            read = (given[x] & batch.all_of(self.guards.get(x, ())) for x in self.outcomes)
            outcomes = unpack(read, count)
        log_ratios, origins = self.density(mixture, outcomes)
        likelihoods, batch.log_weights = batch.log_weights, batch.log_weights - log_ratios
        return Drawn(batch, likelihoods, outcomes, origins, ends)

    def _picks(self, tilts: Sequence[Values], ends: Indices, rng: np.random.Generator) -> Indices:
        """Return the place of each choice's outcome. Each tilt makes the worlds up to its end."""
        picks = np.zeros((len(self._choices), ends[-1]), np.min_scalar_type(len(self._by_place)))
        for tilt, start, end in zip(tilts, [0, *ends], ends, strict=False):
            if start == end:
                continue
            chance, low = rng.random((len(picks), end - start)), np.zeros(len(picks))
            for later in self._by_place[1:]:
                low = low[: len(later)] + tilt[later - 1]
                picks[: len(later), start:end] += chance[: len(later)] >= low[:, None]
        return picks

    def density(self, mixture: Mixture, outcomes: Truths) -> tuple[Values, Values]:
        """Return the logarithm of the mixture's over the prior's in each world, and its origins."""
        with np.errstate(divide="ignore"):
            tilts = np.log(mixture.tilts / np.where(self.prior > 0, self.prior, 1)).clip(_NEVER)
            by_tilts = tilts.astype(np.float32) @ outcomes.astype(np.float32)
            ratios = np.vstack([by_tilts, self._by_reasons(mixture.reasons, outcomes)])
            ratios += np.log(mixture.shares)[:, None]
        largest = ratios.max(axis=0)
        origins = np.exp((ratios - largest).clip(_FAINT))
        total = origins.sum(axis=0)
        return largest + np.log(total), origins / total

    def _by_reasons(self, reasons: Reasons, outcomes: Truths) -> Values:
        count = outcomes.shape[1]
        if not len(reasons.sizes):
            return np.full(count, -inf)
        logs = np.log(reasons.shares) - self.log_chances(reasons.outcomes, reasons.sizes)
        factors, rows = np.exp(logs - logs.max()), np.packbits(outcomes, axis=1)
        words = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 8))).view(np.uint64)
        sums, starts = np.zeros((words.shape[1], 64)), reasons.starts
        step = max(_WORDS_AT_ONCE // len(sums), 1)
        for size in np.unique(reasons.sizes).tolist():
            alike = np.flatnonzero(reasons.sizes == size)
            for some in np.split(alike, range(step, len(alike), step)):
                holding = words[reasons.outcomes[starts[some]]]
                for place in range(1, size):
                    holding &= words[reasons.outcomes[starts[some] + place]]
                _add_bits(sums, holding, factors[some])
        return np.asarray(np.log(sums.ravel()[:count]) + logs.max())


def _add_bits(sums: Values, words: NDArray[np.uint64], factors: Values) -> None:
    """Add each row's factor to the sums at its bits. Most words have none."""
    columns, rows = np.nonzero(words.T)
    bits = np.unpackbits(words[rows, columns].view(np.uint8)).reshape(-1, 64)
    found, starts = np.unique(columns, return_index=True)
    for column, start, end in zip(found.tolist(), starts, [*starts[1:], None], strict=False):
        sums[column] += factors[rows[start:end]] @ bits[start:end]


def _unsteered(simulator: Simulator) -> list[Outcomes]:
    """Return all choices but those that one observed atom alone reads, and steers by itself."""
    part = simulator.part
    readers = Counter(node for atom in part.bodies for node in part.reads(atom))
    causes, early = set[int](), set(part.nodes(part.kept))
    for atom in simulator.observed:
        for body in () if atom in part.cycle_of else part.bodies.get(atom, ()):
            cause = simulator.cause(body)
            causes.update(part.nodes([cause]))
            early.update(part.nodes(x for x in body if x != cause))
    steered = {node for node in causes - early if readers[node] == 1}
    return [choice for choice in part.choices if choice[0] not in steered]
