"""Choose among the offers for one part, by predictions and by trials under doubling budgets."""

from collections.abc import Sequence
from math import inf

from plp.compile.offers import Compiler, Job, Offer, Result, Work
from plp.limits import TooWideError

_ONE_STEP = 1e-9


class _Attempt:
    """An offer at work, and the tables that it has made so far."""

    def __init__(self, offer: Offer) -> None:
        self.work: Work = offer.run()
        self.spent = 0.0
        self.tables: list[range] = []


class Contest:
    """The guesses take turns, and the cheapest sure offer wins unless one of them ends first."""

    def __init__(self, job: Job, compilers: Sequence[Compiler] | None = None) -> None:
        self.job = job
        self.made: list[Offer] = []
        """All offers, including those that have been given up."""
        self.winner: Offer | None = None
        self.refusal: TooWideError | None = None
        """Why the first sure offer that failed did so, or else the first guess."""
        self._unasked = list(job.context.compilers if compilers is None else compilers)
        self._attempts: dict[Offer, _Attempt] = {}
        self._result: Result | None = None
        self._tried = 0.0

    @property
    def rows(self) -> float:
        """The predicted size of the tables that are yet to be made."""
        return 0 if self._result is not None else self.winner.rows if self.winner else inf

    def ask(self, trials: bool = True) -> None:
        """Collect offers. Before a compiler is asked, the guesses so far get what that costs."""
        job = self.job
        for compiler in tuple(self._unasked):
            price = compiler.price(job)
            if price == inf and (self.made or self.refusal):
                self._unasked.remove(compiler)
                continue
            if job.offers and price >= job.seconds():
                continue
            if trials and self._try_guesses(price):
                return
            self._unasked.remove(compiler)
            try:
                with job.context.monitor.stage("plan"):
                    offers = list(compiler.offers(job))
            except TooWideError as error:
                self.refusal = self.refusal or error
            else:
                job.offers += offers
                self.made += offers
                if trials and any(map(self._lead, offers)):
                    return

    def decide(self) -> Offer | None:
        """Return the guess that has succeeded, or else the sure offer to run, if any."""
        job = self.job
        while not self.winner:
            self.ask()
            if not self.winner and not self._try_guesses(inf):
                job.seconds(rival=inf)
                sure = (offer for offer in job.offers if not offer.is_guess)
                self.winner = min(sure, key=lambda offer: offer.seconds, default=None)
                if not self.winner and not self._unasked:
                    break
        return self.winner

    def finish(self) -> Result:
        while self._result is None:
            if not (offer := self.decide()):
                raise self.refusal or TooWideError("no chosen compiler can do what this task needs")
            if self._result is None:
                self.winner = None
                self._advance(offer, inf)
        return self._result

    def attempt(self, seconds: float) -> Result | None:
        """Give each offer so much work at most, and forget them all unless one succeeds."""
        self.ask(trials=False)
        for offer in tuple(self.job.offers):
            if self._advance(offer, seconds if offer.is_guess else inf):
                break
            self._drop(offer)
        return self._result

    def _lead(self, offer: Offer) -> bool:
        """Let an offer work for as long as it leads, and tell whether it is done."""
        while offer in self.job.offers and offer.leads(self._spent(offer)):
            if self._advance(offer, _ONE_STEP):
                return True
        return False

    def _spent(self, offer: Offer) -> float:
        return self._attempts[offer].spent if offer in self._attempts else 0.0

    def _try_guesses(self, most: float) -> bool:
        """Double each guess's allowance up to `most`, within a share of the best sure offer."""
        job, costs, allowance = self.job, self.job.context.costs, 0.0
        while allowance < most and any(offer.is_guess for offer in job.offers):
            allowance = min(max(2 * allowance, costs.first_trial), most)
            best = job.seconds(rival=allowance * costs.planning_lead)
            guesses = [offer for offer in job.offers if offer.is_guess and offer.seconds < best]
            if not guesses or self._tried >= costs.trial_share * best:
                break
            for offer in guesses:
                spent = self._spent(offer)
                left = min(
                    offer.promise * allowance - spent, costs.trial_share * best - self._tried
                )
                if left > 0 and self._advance(offer, left):
                    return True
        return False

    def _advance(self, offer: Offer, seconds: float) -> bool:
        """Let an offer work for so much longer, and tell whether it is done."""
        context = self.job.context
        attempt = self._attempts.get(offer) or self._attempts.setdefault(offer, _Attempt(offer))
        first, before, failure = context.tables, attempt.spent, None
        try:
            with context.monitor.stage(offer.name):
                while attempt.spent < before + seconds and attempt.spent <= offer.patience:
                    attempt.spent += next(attempt.work)
                    context.monitor.check()
                if attempt.spent > offer.patience:
                    attempt.work.throw(TooWideError("too wide to compile exactly"))
        except StopIteration as done:
            self.winner, self._result = offer, done.value
            del self._attempts[offer]
            for other in reversed(tuple(self._attempts)):
                self._drop(other)
            return True
        except TooWideError as error:
            failure = error
        attempt.tables.append(range(first, context.tables))
        if offer.is_guess:
            self._tried += attempt.spent - before
            self.job.spent += attempt.spent - before
        if failure:
            is_first_sure = not offer.is_guess and all(x in self.job.offers for x in self._sure())
            self.refusal = failure if is_first_sure else self.refusal or failure
            self._drop(offer)
        return False

    def _sure(self) -> list[Offer]:
        return [offer for offer in self.made if not offer.is_guess]

    def _drop(self, offer: Offer) -> None:
        if attempt := self._attempts.pop(offer, None):
            attempt.work.close()
            for tables in filter(None, reversed(attempt.tables)):
                self.job.context.builder.discard(tables)
            self.job.offers.remove(offer)
