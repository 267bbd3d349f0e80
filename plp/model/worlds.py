"""Tasks that pick something: worlds, samples, probabilities and decisions."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from plp.ground.grounder import Grounder
from plp.inference.arguments import (
    Atoms,
    Compiler,
    Evidence,
    checked_compiler,
    checked_seed,
)
from plp.model.base import Base
from plp.scope import current_monitor

if TYPE_CHECKING:
    from plp.inference.worlds import Ranking
    from plp.scenarios.reader import Scenarios
    from plp.tasks.decisions.decide import Strategy
    from plp.tasks.learning.em import Fit
    from plp.tasks.sample import Samples


class Worlds(Base):
    def mpe(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 1,
        full: bool = False,
        compiler: Compiler = "auto",
    ) -> "Ranking":
        """The `k` most probable worlds, by the queries; with none, or `full`, by all atoms."""
        from plp.tasks.mpe import most_probable_worlds

        grounded = self._subject.ground_whole(queries, evidence)
        return most_probable_worlds(
            grounded, current_monitor(), checked_compiler(compiler), k, full
        )

    def map(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        k: int = 1,
        compiler: Compiler = "auto",
    ) -> "Ranking":
        """The `k` most probable joint values of the queries, with all else summed out."""
        from plp.tasks.map import most_probable_values

        grounded = self._ground_queries(queries, evidence)
        return most_probable_values(grounded, current_monitor(), checked_compiler(compiler), k)

    def sample(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        n: int = 1,
        seed: int | None = None,
        full: bool = False,
        compiler: Compiler = "auto",
    ) -> "Samples":
        """`n` exact samples of the queries; with none, or `full`, of all atoms."""
        from plp.tasks.sample import joined

        return joined(
            self.stream_samples(queries, evidence, n=n, seed=seed, full=full, compiler=compiler)
        )

    def stream_samples(
        self,
        queries: Atoms = (),
        evidence: Evidence = (),
        *,
        n: int = 1,
        seed: int | None = None,
        full: bool = False,
        compiler: Compiler = "auto",
    ) -> Iterator["Samples"]:
        """Like `sample`, a block of samples at a time."""
        from plp.tasks.sample import draw_samples

        grounded, monitor = self._subject.ground_whole(queries, evidence), current_monitor()
        return draw_samples(
            grounded, monitor, checked_compiler(compiler), n, checked_seed(seed), full
        )

    def learn(
        self,
        examples: "Scenarios",
        *more_examples: "Scenarios",
        columns: Sequence[str] | None = None,
        compiler: Compiler = "auto",
        iterations: int = 10_000,
        tolerance: float = 1e-10,
        pseudo_count: float = 0.0,
        restarts: int = 0,
        seed: int | None = 0,
    ) -> "Fit":
        """Fit the `t` labels to examples in any form that `batch` takes, from one source or more.

        Each of 1 + `restarts` runs ends once an iteration gains less log-likelihood than
        `tolerance`. `pseudo_count` is added to the count of each outcome.
        """
        from plp.tasks.learning.em import Settings, learn
        from plp.tasks.learning.examples import read_examples
        from plp.tasks.learning.parameters import weigh_learnt

        def grounder(observed: Sequence[str]) -> Grounder:
            own = self._subject.grounder(weigh=weigh_learnt)
            return self._subject.with_scenarios(own, (), observed)

        settings = Settings(iterations, tolerance, pseudo_count, restarts, checked_seed(seed))
        monitor, predicates = current_monitor(), self._subject.predicates()
        data = read_examples(grounder, predicates, [examples, *more_examples], columns, monitor)
        return learn(self._subject.program, data, monitor, checked_compiler(compiler), settings)

    def decide(self, evidence: Evidence = (), *, compiler: Compiler = "auto") -> "Strategy":
        """The values of the `?::` decisions that give the highest expected utility."""
        from plp.tasks.decisions.decide import decide, weigh_decisions, with_declared_decisions

        subject = self._subject.with_program(with_declared_decisions(self._subject.program))
        grounder = subject.grounder(evidence, weigh=weigh_decisions)
        return decide(grounder, current_monitor(), checked_compiler(compiler))
