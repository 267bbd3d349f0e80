"""Adaptive importance sampling: learns a mixture for the worlds that agree with the evidence.

It has three kinds of component. A *ladder* of tilts pushes all choices towards the evidence ever
harder, which finds its worlds however rare they are, and goes on guarding against those that the
others miss. The likeliest *reasons* that were seen serve evidence with separate causes. One tilt is
*fitted* to the weighted worlds (the cross-entropy method), which serves many small causes.

Samples cannot tell what their proposal misses. The reasons that were seen just once can, as they
stand for those that were never seen (Good and Turing).
"""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, takewhile
from math import inf

import numpy as np

from plp.circuit.sampling import Truths
from plp.circuit.wiring import Indices, Values
from plp.estimation.mixture import NO_REASONS, Drawn, Mixture, Reasons, Space
from plp.estimation.reasons import Preference, reasons
from plp.estimation.tally import Blind
from plp.inference.simulation import pack, unpack

_LADDER = np.array([1, 0.85, 0.7, 0.55, 0.42, 0.3, 0.2, 0.13, 0.08, 0.04, 0.01, 0.001])
"""The powers to which the probability of a choice's helpful outcomes is raised."""
_WORLDS_PER_ROUND = 4096
_ROUNDS = (5, 32)
"""The least and the most."""
_PATIENCE = 12
"""The rounds after which a poor efficiency is put up with."""
_GOOD_EFFICIENCY = 0.3
"""The share of a round's worlds that their weights must be worth for learning to end early."""
_MOST_FORCED = 100_000
"""Outcomes of all the reasons of a mixture."""
_LEAST_REASON = np.log(1e-7)
"""The probability of a reason that is kept, relative to the likeliest."""
_EVEN_SHARE = 0.25
"""The share of the worlds that is spread over the components, whatever they have achieved."""
_SHARE_STEPS = 30
_SIGNIFICANT = 6.0
"""The squared standard deviations of a frequency below which it is taken for noise."""
_PROBES = 1024
_NEGLIGIBLE, _PLANNED_SAMPLES = 0.01, 100_000
"""Learning goes on while so many samples may miss more than this share of the probability."""


class Learning:
    def __init__(self, space: Space, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._ladder, self._preference = _ladder(space), Preference(space.weigher.whole, rng)
        self._scores: dict[bytes, float] = {}
        """By the outcomes of each reason, the logarithm of its probability with the evidence."""
        self._sightings = Counter[bytes]()
        self._finds = np.zeros(len(self._ladder))
        """The probability of the new reasons that a world of each rung has lately shown."""
        self.spent = 0
        """How many worlds it has drawn."""

    def run(self) -> tuple[Mixture, Blind] | None:
        """Return a mixture and what it may miss, if any world with the evidence is found."""
        space, rungs, learnt = self._space, len(self._ladder), None
        trial = Mixture(self._ladder, NO_REASONS, np.append(np.full(rungs, 1 / rungs), 0))
        count, explored = min(space.batch, _WORLDS_PER_ROUND), 1.0
        for number in range(1, _ROUNDS[1] + 1):
            drawn = space.draw(trial, count, self._rng)
            self.spent += count
            if (logs := drawn.batch.log_weights).max() == -inf:
                continue
            self._collect(drawn, logs > -inf)
            weights = np.exp(logs - logs.max())
            efficiency = weights.mean() ** 2 / (weights**2).mean()
            is_good = efficiency > _GOOD_EFFICIENCY * (1 - explored)
            tilts, shares = self._fit(trial, drawn)
            kept = self._likeliest(list(self._scores))
            mixture = self._mixture(tilts, kept, shares)
            learnt = mixture, (blind := self._blind(mixture, kept))
            log_total = logs.max() + np.log(weights.mean() * _PLANNED_SAMPLES)
            is_blind = blind.share(log_total, _PLANNED_SAMPLES) > _NEGLIGIBLE
            if not is_blind and number >= (_ROUNDS[0] if is_good else _PATIENCE):
                break
            trial = self._exploring(mixture, explored := 0.7 if is_blind else 0.25)
        return learnt

    def _exploring(self, mixture: Mixture, share: float) -> Mixture:
        """Give a share of the worlds to the rungs, most of it to those that find new reasons."""
        rungs = np.full(len(self._ladder), 1 / len(self._ladder))
        if self._finds.any():
            finds = (self._finds / self._finds.max()) ** 2
            rungs = (rungs + 2 * finds / finds.sum()) / 3
        return mixture._replace(shares=(1 - share) * mixture.shares + share * np.pad(rungs, (0, 2)))

    def _fit(self, trial: Mixture, drawn: Drawn) -> tuple[Values, Values]:
        """Return the tilts and the shares that suit these worlds."""
        weights = _tempered(drawn.batch.log_weights)
        tilts = np.vstack([self._ladder, self._fitted(drawn.outcomes, weights)])
        return tilts, _best_shares(len(self._ladder), trial.shares, drawn.origins, weights)

    def _mixture(self, tilts: Values, keys: Sequence[bytes], shares: Values) -> Mixture:
        shares = np.append(shares[:-1], shares[-1] if keys else 0)
        if not keys:
            return Mixture(tilts, NO_REASONS, shares / shares.sum())
        scores = np.array([self._scores[key] for key in keys])
        own = np.exp(scores - scores.max())
        return Mixture(tilts, Reasons(*_forced(keys), own / own.sum()), shares / shares.sum())

    def _fitted(self, outcomes: Truths, weights: Values) -> Values:
        space, prior = self._space, self._space.prior
        powers = np.array([weights, weights**2], np.float32)
        sums, squares = (powers @ outcomes.astype(np.float32).T).astype(float)
        total = space.totals(sums).clip(1e-30)
        change, worth = sums / total - prior, total**2 / space.totals(squares).clip(1e-30)
        noise = _SIGNIFICANT * prior * (1 - prior) / (worth * change**2).clip(1e-300)
        trust = (1 - noise).clip(0) * worth / (worth + 1)
        return space.normalised(prior + trust * change)

    def _collect(self, drawn: Drawn, hits: Truths) -> None:
        """Note the reasons of these worlds, and the rungs that new ones came from."""
        space, scores, batch, worlds = self._space, self._scores, drawn.batch, pack(hits)
        target, proved = space.weigher.explain(batch, worlds, self._preference)
        needed = reasons(space.weigher.part, target, batch, worlds, self._preference, space.guards)
        choice_of = space.weigher.choice_of
        settled = dict.fromkeys(choice_of.values(), 0)
        for x in space.outcomes:
            settled[choice_of[x]] |= needed[x] | needed[-x]
        forced = unpack((settled[choice_of[x]] & batch[x] for x in space.outcomes), len(hits))
        outcomes, columns = np.divmod(np.flatnonzero(forced), len(hits))
        outcomes = outcomes[columns.argsort(kind="stable")]
        shown, sizes = np.unique(columns, return_counts=True)
        news, text = np.zeros(len(hits)), outcomes.astype(np.int32).tobytes()
        if not len(shown):
            return
        logs = space.log_chances(outcomes, sizes) + (drawn.log_likelihoods + proved)[shown]
        climbed = drawn.ends[len(self._ladder) - 1]  # only the ladder treats all reasons alike
        best = max(logs.max(), max(scores.values(), default=-inf))
        starts = sizes.cumsum() - sizes
        rows = zip(shown.tolist(), starts.tolist(), sizes.tolist(), logs.tolist(), strict=True)
        for world, start, size, score in rows:
            key = text[4 * start : 4 * (start + size)]
            if score > best + _LEAST_REASON and (world < climbed or key not in scores):
                scores.setdefault(key, score)
                self._sightings[key] += 1
                news[world] = np.exp(score - best) * (self._sightings[key] <= 2)
        origins = drawn.origins[: len(self._ladder), :climbed]
        finds = origins @ news[:climbed] / origins.sum(axis=1).clip(1)
        self._finds = self._finds / 2 + finds

    def _likeliest(self, keys: Sequence[bytes]) -> list[bytes]:
        """Return as many of these reasons as a mixture has room for."""
        scores = self._scores
        keys = sorted(keys, key=scores.__getitem__, reverse=True)
        keys = list(takewhile(lambda x: scores[x] > scores[keys[0]] + _LEAST_REASON, keys))
        fitting = sum(size <= 4 * _MOST_FORCED for size in accumulate(map(len, keys)))
        return keys[: max(fitting, 1)]

    def _blind(self, mixture: Mixture, kept: Sequence[bytes]) -> Blind:
        """Draw from the reasons that are left out or seen once, and weigh them as unknown."""
        space, scores, sightings = self._space, self._scores, self._sightings
        known = [key for key in kept if sightings[key] > 1]
        if not (doubtful := sorted(scores.keys() - set(known))):
            return Blind()
        probed = self._likeliest(doubtful)
        chances = np.exp(np.array(list(scores.values())) - max(scores.values()))
        times = np.array([sightings[key] for key in scores])
        once, twice = chances[times == 1], chances[times == 2]
        # Chao's estimate of what is never seen, over what is seen once.
        unseen = once.sum() / (2 * (twice.sum() + once.max(initial=0)) or 1)
        logs = [np.logaddexp.reduce([scores[key] for key in x]) for x in (doubtful, probed)]
        probe = self._mixture(space.prior[None], probed, np.array([0.0, 1.0]))
        drawn = space.draw(probe, count := min(_PROBES, space.batch), self._rng)
        without = self._mixture(mixture.tilts, known, mixture.shares)
        log_masses = drawn.batch.log_weights + logs[0] - logs[1] + np.log(max(unseen, 0.5) / count)
        return Blind(log_masses, drawn.log_likelihoods - space.density(without, drawn.outcomes)[0])


def _tempered(logs: Values) -> Values:
    """Return weights that are flattened until a few lucky worlds no longer decide everything."""
    logs, least = logs - logs.max(), (logs > -inf).sum() ** 0.5
    while (weights := np.exp(logs)).sum() ** 2 < 0.99 * least * (weights @ weights):
        logs *= 0.8
    return np.asarray(weights)


def _forced(keys: Sequence[bytes]) -> tuple[Indices, Indices]:
    """Return the outcomes and the sizes of reasons, each given as the bytes of its outcomes."""
    outcomes = np.frombuffer(b"".join(keys), np.int32).astype(int)
    return outcomes, np.array([len(key) // 4 for key in keys])


def _ladder(space: Space) -> Values:
    """Return the rungs. A choice that may help either way is evened out, and pushed both ways."""
    prior, powers = space.prior, _LADDER[1:, None]
    harms = np.array([-x in space.wanted for x in space.outcomes], float)
    proves = np.array([x in space.wanted for x in space.outcomes], bool)
    refutes = space.totals(harms) > harms
    either = proves | refutes
    is_torn = (space.totals(prior * ~either) == 0) & (prior < 1)
    ways = [either, *(np.where(is_torn, x, either) for x in (proves, refutes) if is_torn.any())]
    rungs = [prior[None]]
    for helps in ways:
        good, bad = space.totals(prior * helps), space.totals(prior * ~helps)
        evened = prior**powers * helps  # or a likely helpful outcome would hide a rare one
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.where(bad > 0, good.clip(0, 1) ** powers, 1)
            pushed = np.where(
                helps, share * evened / space.totals(evened), (1 - share) * prior / bad
            )
        rungs.append(np.where((good > 0) & (prior > 0), pushed, prior))
    return space.normalised(np.vstack(rungs))


def _best_shares(rungs: int, shares: Values, origins: Values, weights: Values) -> Values:
    """Return the shares of the rungs, the fitted tilt and the reasons, for the least variance."""
    even = np.array([*np.full(rungs, 2 / rungs), 1, 1]) / 4
    tried = np.flatnonzero(shares)
    densities = origins[tried][:, weights > 0] / shares[tried, None]
    squares, free = weights[weights > 0] ** 2, np.full(len(tried), 1 / len(tried))
    for _ in range(_SHARE_STEPS):
        mixed = ((1 - _EVEN_SHARE) * free + _EVEN_SHARE * even[tried]) @ densities
        free *= np.sqrt(densities @ (squares / mixed**2))
        free = (free / free.sum()).clip(1e-9)
    best = np.ones(len(even))  # what has not been tried is hoped to be as good as all the rest
    best[tried] = free
    return np.asarray((1 - _EVEN_SHARE) * best / best.sum() + _EVEN_SHARE * even)
