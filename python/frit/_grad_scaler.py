"""Loss scaling, which keeps small gradients from vanishing in float16."""

from collections.abc import Mapping, Sequence
from typing import Any

from frit import _nn, errors
from frit._core import Gradients, Tensor
from frit._optimizer import Optimizer


def _core_of(optimizer: object) -> Any:
    if not isinstance(optimizer, Optimizer):
        raise errors.TypeError(
            f"GradScaler: expected an optimiser, but got an object of type "
            f"{type(optimizer).__name__}."
        )
    optimizer._follow_groups()
    return optimizer._core


class GradScaler:
    """Each turn is `backward(scaler.scale(loss))`, then `step` for each optimiser, then `update`.

    The scale grows after `growth_interval` good steps in a row, and backs off after a bad one. It
    serves tensors on any device, so `device` is only for scripts that name one.
    """

    __module__ = "frit.optim"
    # What `unscale_` was given in this turn.
    _unscaled: Sequence[tuple[Optimizer, Gradients]] = ()

    def __init__(
        self,
        device: str | None = None,
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if not isinstance(device, str | None):
            raise errors.TypeError(
                f"GradScaler: device must be a name, not {device!r}. Write init_scale=?"
            )
        self._enabled = bool(enabled)
        self._core = _nn.GradScaler(
            init_scale, growth_factor, backoff_factor, growth_interval, self._enabled
        )

    def scale(self, loss: Tensor) -> Tensor:
        """The loss times the scale, in float32 or wider."""
        return self._core.scale(loss)

    def unscale_(self, optimizer: Optimizer, gradients: Gradients) -> None:
        """Divides the gradients of the optimiser's parameters by the scale, as for clipping."""
        self._core.unscale(_core_of(optimizer), gradients)
        self._unscaled = [*self._unscaled, (optimizer, gradients)]

    def step(self, optimizer: Optimizer, gradients: Gradients) -> bool:
        """Unscales them if that has not been done, and steps if all were finite. Says if it did."""
        if self._enabled and any(a is optimizer and b is not gradients for a, b in self._unscaled):
            raise errors.ValueError(
                "GradScaler: step got another object than unscale_ did, so its gradients may still "
                "be scaled. Between the two, change them in place, as with /=."
            )
        if not self._core.prepare_step(_core_of(optimizer), gradients):
            return False
        optimizer.step(gradients)
        return True

    def update(self) -> None:
        """Ends the turn, and adjusts the scale."""
        self._unscaled = ()
        self._core.update()

    def get_scale(self) -> float:
        """What `scale` multiplies by now."""
        return self._core.get_scale()

    def is_enabled(self) -> bool:
        """If it is not, it scales nothing and skips no step."""
        return self._enabled

    def state_dict(self) -> dict[str, Tensor]:
        """The scale, its count of good steps, and the options that adjust it."""
        return dict(self._core.state_dict())

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """After an error nothing has changed."""
        self._core.load_state_dict(state_dict)

    def __getstate__(self) -> tuple[bool, dict[str, Tensor]]:
        return self._enabled, self.state_dict()

    def __setstate__(self, state: tuple[bool, dict[str, Tensor]]) -> None:
        GradScaler.__init__(self, enabled=state[0])
        self.load_state_dict(state[1])
