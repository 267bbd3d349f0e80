"""Names in a `state_dict`, which holds only tensors, so that parameters are loaded by name."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn


class Loading(NamedTuple):
    """What PyTorch gives a module that is being loaded."""

    state: dict[str, Any]
    prefix: str
    metadata: dict[str, Any]
    strict: bool
    missing: list[str]
    unexpected: list[str]
    errors: list[str]


class Named(nn.Module):
    """A module whose parameters belong to `names`, in an order that may differ between modules."""

    names: Sequence[str]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        text = json.dumps(list(self.names)).encode()
        destination[prefix + "names"] = torch.tensor(list(text), dtype=torch.uint8)

    def _load_from_state_dict(self, *arguments: Any) -> None:
        loading = Loading(*arguments)
        text = loading.state.pop(loading.prefix + "names", None)
        self.rearrange(loading, None if text is None else json.loads(bytes(text.byte().tolist())))
        super()._load_from_state_dict(*arguments)

    def rearrange(self, loading: Loading, saved: Sequence[str] | None) -> None:
        """Match the state with this module's names. An early release saved no names."""
        raise NotImplementedError
