"""The `t(_)` labels of a program, as parameters."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from plp.syntax.matching import instantiated
from plp.syntax.terms import compound, is_ground, join, substitute, variable, variables
from plp.syntax.writer import show, write_term
from plp.tasks.learning.parameters import Key, Parameters, is_learnt, label_arguments
from plp.tensor.names import Loading, Named
from plp.tensor.scores import grouped_log_softmax, may_be_below, precision

_TRACE, _NEEDED = 1e-30, 1e-6
"""An outcome with a trace of probability is used this often only where nothing else will do."""
_LEAST_START = 1e-4
"""A logit must be finite, so a share of zero starts here."""
_LEAST_LOG_OF_A_FLOAT = -80


class Learnt(Named):
    """Holds a logit for each share, so that no step of an optimiser makes a share invalid.

    `reached` are those of the parameters that the module's own questions depend on. A state that
    holds just these is whole.
    """

    _family_of: Tensor
    closed: Tensor
    """These shares of "no head" stay zero, because several learnt heads use all the probability."""

    def __init__(self, parameters: Parameters, reached: Parameters) -> None:
        super().__init__()
        self.shares, self.names = parameters, list(_names(parameters))
        self._reached = list(_names(reached))
        starts = np.concatenate([family.start(None) for family in parameters.families.values()])
        logits = np.log(np.where(starts > 0, starts, _LEAST_START))
        closed = np.zeros(len(starts), bool)
        for key, family in parameters.families.items():
            last = parameters.firsts[key] + family.size - 1
            closed[last] = family.size > 2 and not starts[last]
        self.register_buffer("closed", torch.tensor(closed))
        self.logits = nn.Parameter(torch.tensor(logits, dtype=torch.get_default_dtype()))
        self.register_buffer("_family_of", torch.tensor(parameters.family_of), persistent=False)

    def forward(self) -> Tensor:
        """Return each parameter's probability: a softmax in its family, times the family's mass."""
        logs = self.logs()
        return (logs.double() if may_be_below(logs, _LEAST_LOG_OF_A_FLOAT) else logs).exp()

    def logs(self) -> Tensor:
        logits = self.logits.to(precision(self.logits)).masked_fill(self.closed, -torch.inf)
        logs = grouped_log_softmax(logits, self._family_of, len(self.shares.families))
        masses = self.shares.masses
        return logs if masses.min() == 1 else logs + logs.new_tensor(masses).log()

    def can_open(self) -> bool:
        return self.training and torch.is_grad_enabled() and bool(self.closed.any())

    def open_needed(self, log_likelihood: Callable[[Tensor], Tensor]) -> bool:
        """Start to train each "no head" that impossible examples need, and tell if there is one.

        The function takes the logarithms of the shares to the log-likelihood of those examples.
        """
        logs = self.logs().detach().masked_fill(self.closed, math.log(_TRACE)).requires_grad_()
        (uses,) = torch.autograd.grad(log_likelihood(logs), logs)
        needed = self.closed & (uses > _NEEDED)
        self.closed = self.closed & ~needed
        return bool(needed.any())

    def rearrange(self, loading: Loading, saved: Sequence[str] | None) -> None:
        state, prefix = loading.state, loading.prefix
        if saved is None:
            if not self._reached and prefix + "logits" not in state:
                state.update({prefix + "logits": self.logits, prefix + "closed": self.closed})
                return
            if (logits := state.get(prefix + "logits")) is None:
                return
            # It may have been saved when every share was trained.
            state.setdefault(prefix + "closed", torch.zeros_like(logits, dtype=torch.bool))
            if len(logits) != len(saved := self._reached):
                return
        place, own_names = {name: index for index, name in enumerate(saved)}, set(self.names)
        if place.keys() != set(self._reached):
            loading.missing.extend(f"{prefix}logits[{x}]" for x in self.names if x not in place)
        loading.unexpected.extend(f"{prefix}logits[{x}]" for x in saved if x not in own_names)
        places = torch.tensor([place.get(name, -1) for name in self.names])
        for key in ("logits", "closed"):
            if (given := state.get(prefix + key)) is not None:
                own = getattr(self, key).detach()
                own = given.new_zeros(own.shape) if own.is_meta else own.to(given)
                state[prefix + key] = torch.where(places.to(own.device) < 0, own, given[places])

    def probabilities(self) -> list[tuple[str, float]]:
        """Return each learnt head with its probability now, in the order of the program."""
        names: dict[Key, dict[int, str]] = {}
        for choice, key in self.shares.instances:
            general = (show(head, choice.clause.variables) for head in choice.clause.heads)
            is_shared = key in names or not all(map(is_ground, choice.heads))
            heads = list(general if is_shared else map(write_term, choice.heads))
            places = list(self.shares.shares_of(choice, key).items())[:-1]
            names[key] = {place: heads[outcome - choice.first] for outcome, place in places}
        values, keys = self().tolist(), sorted(names, key=lambda key: key[0].offset)
        return [(name, values[place]) for key in keys for place, name in names[key].items()]


def _names(parameters: Parameters) -> Iterator[str]:
    """Yield for each share its clause and outcome, whatever the clause's place and its starts."""
    clauses = {key: choice.clause for choice, key in parameters.instances}
    seen: Counter[str] = Counter()
    for key in parameters.families:
        clause = clauses[key]
        heads = [
            x for x, label in zip(clause.heads, clause.labels, strict=True) if is_learnt(label)
        ]
        head = join(";", heads)
        rule = compound(":-", head, join(",", clause.body)) if clause.body else head
        rule = instantiated(rule, label_arguments(clause.labels), key[1])
        numbers = {old: variable(index) for index, old in enumerate(variables([rule]))}
        text = write_term(substitute(rule, numbers.__getitem__))
        seen[text] += 1
        for share in range(len(heads) + 1):
            yield f"{text}, copy {seen[text]}, outcome {share + 1}"
