"""What only Python's layers have. The classes themselves are generated from the C++ ones."""

from collections.abc import Mapping, Sequence

from frit import _nn, errors
from frit._core import Tensor
from frit._nn import Buffer, Parameter
from frit.nn._module import Module


class Layer(Module):
    """A layer that is defined in C++."""

    # The settings that take one of a few strings.
    _choices: Mapping[str, Sequence[str]] = {}

    def __setattr__(self, name: str, value: object) -> None:
        # A subclass of the user's may know more strings.
        is_checked = name in self._choices and type(self).__module__ == "frit.nn"
        if is_checked and value not in self._choices[name]:
            names = " or ".join(map(repr, self._choices[name]))
            raise errors.ValueError(f"{type(self).__name__}: {name} is {names}, not {value!r}.")
        super().__setattr__(name, value)


def overwrite(op: str, x: Tensor, result: Tensor) -> Tensor:
    """What `inplace` does: it gives the input the result's value."""
    if isinstance(x, Parameter | Buffer):
        raise errors.ValueError(
            f"{op}: with inplace, it would change a {type(x).__name__} and lose the gradient. Turn "
            "inplace off."
        )
    if isinstance(x, Tensor):
        _nn.overwrite(x, result)
    return result


class InPlace(Layer):
    """With `inplace`, the input takes the result's value too. That saves no memory."""

    inplace: bool = False


class Tracking(Layer):
    """A norm that may keep running statistics."""

    running_mean: Buffer | None

    def __setattr__(self, name: str, value: object) -> None:
        is_turned_on = name == "track_running_stats" and value and not vars(self).get(name, True)
        if is_turned_on and self.running_mean is None:
            raise errors.ValueError(
                f"{type(self).__name__}: it has no running statistics to track. Assign "
                "running_mean and running_var first."
            )
        super().__setattr__(name, value)


class Recurrent(Layer):
    """Its parameters have names such as `weight_ih_l0` and `bias_hh_l1_reverse`."""

    def flatten_parameters(self) -> None:
        """Nothing needs flattening. Scripts call this for the sake of cuDNN."""
