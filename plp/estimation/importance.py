"""Adaptive importance sampling, from a mixture in each component of which choices are independent.

There are three kinds of component. A *ladder* pushes all choices towards the target ever harder,
which finds its worlds however rare they are, and goes on guarding against those that the others
miss. The likeliest *reasons* that were seen each force a few outcomes, which serves a target with
several separate causes. One component is *fitted* to the weighted worlds (the cross-entropy
method), which serves a target with many small ones.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Values
from plp.estimation.reasons import helpful, reasons
from plp.inference.simulation import Batch, Simulator, Worlds, pack, unpack
from plp.ir.program import Literal
from plp.theory.theory import Outcomes

_LADDER = np.array([1, 0.85, 0.7, 0.55, 0.42, 0.3, 0.2, 0.13, 0.08, 0.04, 0.01, 0.001])
"""The powers to which the probability of a choice's helpful outcomes is raised."""
_CELLS_PER_BATCH = 1 << 23
_WORLDS_PER_ROUND = (256, 4096)
_ROUNDS = (3, 16)
_GOOD_EFFICIENCY = 0.15
"""The share of a round's worlds that their weights must be worth for learning to end early."""
_MOST_REASONS = 2048
_IDLE_REASONS, _FEW_REASONS = 0.12, 32
"""Reasons that earn less than this share are cut to a few, which is quicker."""
_NEW_REASONS = 0.01
"""The share of all reasons' probability that a round may add, for learning to end early."""
_LEAST_REASON = np.log(1e-4)
"""The probability of a reason that is kept, relative to the likeliest."""
_EVEN_SHARE = 0.25
"""The share of the worlds that is spread over the components, whatever they have achieved."""
_SIGNIFICANT = 6.0
"""The squared standard deviations of a frequency below which it is taken for noise."""
_FAINT = -60
"""The logarithm of a share that counts for nothing. Smaller ones are slow to work with."""
_NEVER = -1e4
"""The logarithm of zero, in a form that a product with zero can bear."""


class Mixture(NamedTuple):
    components: Values
    """A row for each component, with the probability of each outcome."""
    shares: Values

    def beside(self, other: "Mixture") -> "Mixture":
        """Return the mixture that draws half of its worlds from each."""
        shares = np.concatenate([self.shares, other.shares]) / 2
        return Mixture(np.vstack([self.components, other.components]), shares)


class _Drawn(NamedTuple):
    batch: Batch
    log_likelihoods: Values
    """The part of each world's weight that comes from the evidence."""
    outcomes: NDArray[np.float32]
    """A row for each outcome, which is 1 in the worlds that have it and read its choice."""
    origins: Values
    """A row for each component, with the chance that each world came from it."""


class Proposals:
    """Learns and draws mixtures over the choices that the simulator does not steer."""

    def __init__(self, simulator: Simulator) -> None:
        self.simulator, self._choices = simulator, _unsteered(simulator)
        self._outcomes = [x for choice in self._choices for x in choice]
        sizes = np.array([len(choice) for choice in self._choices], int)
        self._starts, self._choice = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
        self._place = np.arange(len(self._outcomes)) - self._starts[self._choice]
        chances = [p for choice in self._choices for p in simulator.chances[choice[0]]]
        self._prior = self._normalised(np.array(chances, float))
        self.prior = Mixture(self._prior[None], np.ones(1))
        self._most_reasons = min(_MOST_REASONS, _CELLS_PER_BATCH // 8 // (len(chances) + 1) + 1)
        fitting = _CELLS_PER_BATCH // (len(chances) + self._most_reasons + 1)
        self.batch = min(max(fitting, _WORLDS_PER_ROUND[0]), simulator.batch)
        """How many worlds to run at once."""
        self.spent = 0
        """How many worlds learning has drawn."""

    def _totals(self, values: Values) -> Values:
        """Return for each outcome the sum over its choice."""
        return np.asarray(np.add.reduceat(values, self._starts, axis=-1)[..., self._choice])

    def _normalised(self, values: Values) -> Values:
        return values / self._totals(values)

    def run(self, mixture: Mixture, count: int, rng: np.random.Generator) -> Batch:
        """Draw worlds, whose weights make up for the mixture."""
        return self._draw(mixture, count, rng).batch

    def _draw(self, mixture: Mixture, count: int, rng: np.random.Generator) -> _Drawn:
        components, shares = mixture
        low = np.zeros_like(components)
        for place in range(1, self._place.max(initial=0) + 1):
            later = np.flatnonzero(self._place == place)
            low[:, later] = low[:, later - 1] + components[:, later - 1]
        drawn: Truths = np.empty((len(self._outcomes), count), bool)
        firsts, others = np.flatnonzero(self._place == 0), np.flatnonzero(self._place)
        ends = rng.multinomial(count, shares / shares.sum()).cumsum()
        for own, start, end in zip(low, [0, *ends], ends, strict=False):
            if start == end:
                continue
            chance = rng.random((len(self._choices), end - start))
            drawn[firsts, start:end] = True
            drawn[others, start:end] = chance.take(self._choice[others], 0) >= own[others, None]
        drawn[others - 1] &= ~drawn[others]
        given = dict(zip(self._outcomes, map(pack, drawn), strict=True))
        batch = self.simulator.run(count, rng, given)
        for choice, start in zip(self._choices, self._starts, strict=True):
            if guard := self.simulator.guards.get(choice[0]):  # where unread, it needs no weight
                drawn[start : start + len(choice)] &= unpack([batch.all_of(guard)], count)
        outcomes = drawn.astype(np.float32)
        with np.errstate(divide="ignore"):
            tilts = np.log(components / np.where(self._prior > 0, self._prior, 1)).clip(_NEVER)
            ratios = tilts.astype(np.float32) @ outcomes
            ratios += np.log(shares).astype(np.float32)[:, None]
        largest = ratios.max(axis=0)
        origins = np.exp((ratios - largest).clip(_FAINT))
        total = origins.sum(axis=0)
        likelihoods, batch.log_weights = (
            batch.log_weights,
            batch.log_weights - largest - np.log(total),
        )
        return _Drawn(batch, likelihoods, outcomes, origins / total)

    def learn(self, query: Sequence[Literal], rng: np.random.Generator) -> Mixture | None:
        """Return a mixture for the worlds with the evidence and the query, if any is found."""
        part, count = self.simulator.part, min(self.batch, _WORLDS_PER_ROUND[1])
        target = [*part.evidence, *query]
        ladder, found = self._ladder(target), dict[bytes, float]()
        trial = mixture = Mixture(ladder, np.full(len(ladder), 1 / len(ladder)))
        for number in range(1, _ROUNDS[1] + 1):
            batch, _, outcomes, origins = drawn = self._draw(trial, count, rng)
            self.spent += count
            logs = np.where(unpack([batch.all_of(query)], count)[0], batch.log_weights, -np.inf)
            if not (hits := int((logs > -np.inf).sum())):
                continue
            weights = np.exp(logs - logs.max())
            is_good = weights.sum() ** 2 > _GOOD_EFFICIENCY * count * (weights @ weights)
            # Clipped, so that a few lucky worlds do not decide everything.
            ceiling = np.sort(logs)[-int(hits**0.5)]
            weights = np.exp(np.minimum(logs - ceiling, 0))
            likeliest, gains = self._reasons(found, target, drawn, logs > -np.inf)
            merit = origins @ weights / weights.sum()
            # The fitted component and the reasons each count as one kind beside the rungs.
            kinds = np.array([*merit[: len(ladder)], 0, 0])
            kinds[-2:] = (
                (merit[len(ladder)], merit[len(ladder) + 1 :].sum())
                if len(merit) > len(ladder)
                else (1, 1)
            )
            even = np.array([*np.full(len(ladder), 2 / len(ladder)), 1, 1]) / 4
            kinds = (1 - _EVEN_SHARE) * kinds / kinds.sum() + _EVEN_SHARE * even
            mixture = Mixture(
                np.vstack([ladder, self._fitted(outcomes, weights), likeliest.components]),
                np.concatenate([kinds[:-1], kinds[-1] * likeliest.shares]),
            )
            is_growing = gains.sum() > _NEW_REASONS and len(likeliest.shares) < self._most_reasons
            if is_good and not is_growing and number >= _ROUNDS[0]:
                break
            trial = mixture
            if is_growing and number > 1:  # most of the next round goes where new ones came from
                finds = origins[: len(ladder)] @ gains / origins[: len(ladder)].sum(axis=1).clip(1)
                shares = mixture.shares * _EVEN_SHARE
                shares[: len(ladder)] += (1 - _EVEN_SHARE) * finds**2 / (finds @ finds or 1)
                trial = Mixture(mixture.components, shares / shares.sum())
        if not found:
            return None
        if kinds[-1] < _IDLE_REASONS:
            rows = len(ladder) + 1 + _FEW_REASONS
            return Mixture(mixture.components[:rows], (few := mixture.shares[:rows]) / few.sum())
        return mixture

    def _ladder(self, target: Sequence[Literal]) -> Values:
        wanted, prior = helpful(self.simulator.part, target), self._prior
        harms = np.array([-x in wanted for x in self._outcomes], float)
        helps = np.array([x in wanted for x in self._outcomes], bool)
        helps |= self._totals(harms) > harms
        good, bad = self._totals(prior * helps), self._totals(prior * ~helps)
        powers, is_split = _LADDER[:, None], (good > 0) & (bad > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            pushed = prior * np.where(helps, good ** (powers - 1), (1 - good**powers) / bad)
        # A choice that may help whichever way it goes is evened out instead.
        ladder = np.where(is_split, pushed.clip(0), np.where(good > 0, prior**powers, prior))
        ladder[0] = prior
        return self._normalised(ladder)

    def _fitted(self, outcomes: NDArray[np.float32], weights: Values) -> Values:
        prior = self._prior
        sums, squares = (outcomes @ np.array([weights, weights**2], np.float32).T).T.astype(float)
        total = self._totals(sums).clip(1e-30)
        change, worth = sums / total - prior, total**2 / self._totals(squares).clip(1e-30)
        noise = _SIGNIFICANT * prior * (1 - prior) / (worth * change**2).clip(1e-300)
        trust = (1 - noise).clip(0) * worth / (worth + 1)
        return self._normalised(prior + trust * change)

    def _reasons(
        self, found: dict[bytes, float], target: Sequence[Literal], drawn: _Drawn, hits: Truths
    ) -> tuple[Mixture, Values]:
        """Add these worlds' reasons to those found, and return the likeliest as components.

        Also return for each world the share of the reason that it was the first to show.
        """
        needed = reasons(self.simulator.part, target, drawn.batch, pack(hits))
        barred: list[Worlds] = []
        for choice in self._choices:
            settled = sum(needed[x] for x in choice)
            barred += (settled & ~needed[x] | needed[-x] for x in choice)
        worlds = np.flatnonzero(hits)
        rows = np.packbits(unpack(barred, len(hits)).T[worlds], axis=1)
        shown = zip(map(bytes, rows), worlds.tolist(), strict=True)
        new = {key: world for key, world in shown if key not in found}
        masses = np.add.reduceat(self._allowed(list(new)), self._starts, axis=1)
        scores = np.log(masses).sum(axis=1) + drawn.log_likelihoods[list(new.values())]
        found.update(zip(new, scores.tolist(), strict=True))
        keys = sorted(found, key=found.__getitem__, reverse=True)[: self._most_reasons]
        keys = [key for key in keys if found[key] > found[keys[0]] + _LEAST_REASON]
        shares = np.exp(np.array([found[key] for key in keys]) - found[keys[0]])
        gains = np.zeros(len(hits))
        gains[list(new.values())] = np.exp(scores - found[keys[0]]) / shares.sum()
        return Mixture(self._normalised(self._allowed(keys)), shares / shares.sum()), gains

    def _allowed(self, keys: Sequence[bytes]) -> Values:
        """Return for each reason the probabilities of the outcomes that it does not bar."""
        size = len(self._outcomes)
        rows = np.frombuffer(b"".join(keys), np.uint8).reshape(len(keys), (size + 7) // 8)
        return np.where(np.unpackbits(rows, 1, size), 0.0, self._prior)


def _unsteered(simulator: Simulator) -> list[Outcomes]:
    """Return all choices but those that one observed atom alone reads, and steers by itself."""
    part = simulator.part
    readers = Counter(node for atom in part.bodies for node in part.reads(atom))
    causes = (
        simulator.cause(body)
        for atom in simulator.observed
        if atom not in part.cycle_of
        for body in part.bodies.get(atom, ())
    )
    steered = {node for node in part.nodes(causes) if readers[node] == 1}
    return [choice for choice in part.choices if choice[0] not in steered]
