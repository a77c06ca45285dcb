"""Objects that hold something of frit's that was made from their own methods."""

import gc
import weakref

import pytest

import frit
from frit import kernel, optim


class Owner:
    """Each of its `with_` methods gives a function that squares a vector."""

    def square(self, x):
        return x * x

    def slopes(self, x, y):
        return 2 * x

    def body(self, x, out, *, times=1):
        out[kernel.global_index()] = times * self.square(x[kernel.global_index()])

    def outputs(self, x):
        return frit.zeros_like(x)

    def backward(self, inputs, output, cotangent):
        return 2 * inputs[0] * cotangent

    def rate(self, step):
        return 0.1

    def with_element_function(self):
        return frit.elementwise(self.square)

    def with_slopes(self):
        return frit.elementwise(self.square, self.slopes)

    def with_custom_vjp(self):
        return frit.custom_vjp(self.square, self.backward)

    def with_native_op(self):
        return frit.CustomOp("square", self.outputs, cpu=self.square, backward=self.backward)

    def with_kernel_op(self):
        body = kernel.define(self.body)
        return frit.CustomOp("square", self.outputs, kernel=body, backward=self.backward)


MAKERS = [name for name in vars(Owner) if name.startswith("with_")]


def is_freed(reference):
    gc.collect()
    return reference() is None


def test_the_owner_of_a_kernel_is_freed():
    owner, x = Owner(), frit.asarray([3.0])
    owner.kernel = kernel.define(owner.body)
    assert owner.kernel(x, outputs=x).item() == 9
    assert owner.kernel(x, outputs=x, times=2).item() == 18
    reference = weakref.ref(owner)
    del owner
    assert is_freed(reference)


@pytest.mark.parametrize("maker", MAKERS)
def test_the_owner_of_an_op_is_freed(maker):
    owner = Owner()
    owner.op = getattr(owner, maker)()
    assert frit.grad(owner.op)(frit.asarray([3.0])).item() == 6
    reference = weakref.ref(owner)
    del owner
    assert is_freed(reference)


@pytest.mark.parametrize("maker", MAKERS)
def test_history_keeps_the_owner_for_as_long_as_it_is_needed(maker):
    owner, x = Owner(), frit.track(frit.asarray([3.0]))
    owner.op = getattr(owner, maker)()
    y, reference = owner.op(x), weakref.ref(owner)
    del owner
    assert not is_freed(reference)
    assert frit.backward(y)[x].item() == 6
    del y
    assert is_freed(reference)


def test_a_second_derivative_and_pending_work_outlive_their_op():
    def slope(x):
        found = frit.grad(Owner().with_element_function())(x)
        gc.collect()
        return found

    assert frit.grad(slope)(frit.asarray(3.0)).item() == 2
    pending = frit.vmap(Owner().with_native_op())(frit.asarray([[2.0], [3.0]]))
    gc.collect()
    assert pending.tolist() == [[4], [9]]


def test_the_owner_of_a_schedule_or_a_pullback_is_freed():
    owner, weight = Owner(), frit.nn.Parameter(frit.ones(1))
    owner.optimizer = optim.SGD([weight], lr=optim.warm_up(2, owner.rate))
    owner.optimizer.step(frit.backward(weight * 2))
    _, owner.pullback = frit.vjp(owner.square, frit.ones(1))
    reference = weakref.ref(owner)
    del owner
    assert is_freed(reference)
