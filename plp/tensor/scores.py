"""What networks give, in any precision, on its way to becoming probabilities."""

import torch
from torch import Tensor

from plp.tensor.eager import is_traced

NO_SOFTMAX = "one of them is NaN, or all are minus infinity"
_ROUNDING = 1e-4


def precision(values: Tensor) -> torch.dtype:
    """Return the type of the results for such inputs."""
    return torch.float64 if values.dtype == torch.float64 else torch.float32


def rounding(probabilities: Tensor) -> float:
    """Return how far a softmax may miss a sum of 1. Under autocast its type may hide its digits."""
    dtypes = [probabilities.dtype] if probabilities.is_floating_point() else []
    if not probabilities.is_meta and torch.is_autocast_enabled(device := probabilities.device.type):
        dtypes.append(torch.get_autocast_dtype(device))
    return max([_ROUNDING, *(2 * torch.finfo(dtype).eps for dtype in dtypes)])


def may_be_below(logs: Tensor, least: float) -> bool:
    """Tell whether a finite logarithm is below `least`. A trace must allow for later inputs."""
    if is_traced() or logs.is_meta or not logs.numel():
        return is_traced()
    return logs.detach().nan_to_num(neginf=0).min().item() < least


def finite_above(logits: Tensor) -> Tensor:
    """Let a logit of infinity mean certainty, where a softmax would give NaN."""
    return logits.clamp(max=torch.finfo(logits.dtype).max)


def grouped_log_softmax(logits: Tensor, group_of: Tensor, groups: int) -> Tensor:
    """Normalise each group of entries along the last axis."""
    logits, zeros = finite_above(logits), logits.new_zeros(*logits.shape[:-1], groups)
    places = group_of.expand_as(logits)
    largest = zeros.scatter_reduce(-1, places, logits.detach(), "amax", include_self=False)
    logits = logits - largest.index_select(-1, group_of)
    return logits - zeros.index_add(-1, group_of, logits.exp()).log().index_select(-1, group_of)
