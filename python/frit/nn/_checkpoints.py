"""All that a training run needs to go on with the same bits, in one safetensors file."""

import os
from collections.abc import Mapping

from frit import _nn, errors
from frit._nn import Batches
from frit.nn._module import Module
from frit.optim import Optimizer
from frit.random import Generator


def _configured(op: str, optimizer: Optimizer, batches: Batches | None) -> _nn.Optimizer:
    if not isinstance(optimizer, Optimizer) or not isinstance(batches, Batches | None):
        raise errors.TypeError(
            f"{op}: expected an optimiser and nn.Batches or None, but got objects of the types "
            f"{type(optimizer).__name__} and {type(batches).__name__}."
        )
    return optimizer._configured()


def save_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    optimizer: Optimizer,
    *,
    batches: Batches | None = None,
    generator: Generator | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes their state, and that of the given or default generator, as `frit.save` does.

    The optimiser's goes by the parameters' paths in the model, and has the values of those that
    the model lacks.
    """
    core = _configured("save_checkpoint", optimizer, batches)
    _nn.save_checkpoint(path, model, core, batches, generator, metadata)


def load_checkpoint(
    path: str | os.PathLike[str],
    model: Module,
    optimizer: Optimizer,
    *,
    batches: Batches | None = None,
    generator: Generator | None = None,
) -> dict[str, str]:
    """Restores all of that, or after an error none of it. Returns the metadata."""
    core = _configured("load_checkpoint", optimizer, batches)
    metadata = _nn.load_checkpoint(path, model, core, batches, generator)
    optimizer._take_options()
    return metadata
