"""The average of a model's weights over time."""

import copy
from typing import Any

from frit import _core, _nn
from frit._core import Device
from frit.nn._module import Module


class AveragedModel(Module):
    """A copy of the model, as `module`, whose weights are averages in float32 or wider.

    Each update keeps the share `decay` of the average. Without one, all updates count alike. The
    first replaces the copy's values. Buffers are copied, or with `use_buffers` averaged too.
    """

    __module__ = "frit.optim"

    def __init__(
        self,
        model: Module,
        device: Device | str | None = None,
        *,
        decay: float | None = None,
        use_buffers: bool = False,
    ) -> None:
        self.module, self.decay, self.use_buffers = copy.deepcopy(model), decay, use_buffers
        self.n_averaged = _nn.Buffer(_core.zeros((), _core.int64, device="cpu"))
        _nn.start_average(self.module, decay, bool(use_buffers))
        self.module.to(device)

    def forward(self, *arguments: object, **keywords: object) -> Any:
        return self.module(*arguments, **keywords)

    def update_parameters(self, model: Module) -> None:
        """Takes the model's weights into the average. After an error nothing has changed."""
        _nn.update_average(self.module, self.n_averaged, model, self.decay, bool(self.use_buffers))
