"""Hooks, `no_grad` as a decorator, gradients by a module, and `Gradients` as a mapping."""

import copy
import pickle
from collections.abc import Mapping

import numpy as np
import pytest

import frit
from frit import nn, optim
from support import assert_close, assert_same, normal, read

X = frit.asarray(normal(6, 3))


def is_recorded(layer):
    try:
        frit.backward(frit.sum(layer(X)))
    except ValueError:
        return False
    return True


def test_no_grad_decorates_functions_methods_and_generators():
    class Model(nn.Linear):
        @frit.no_grad
        def look(self, ending=None):
            """Its text."""
            assert ending is None
            return is_recorded(self)

        @frit.no_grad()
        def generate(self):
            try:
                given = yield is_recorded(self)
                yield given, is_recorded(self)
            finally:
                self.at_close = is_recorded(self)

    model = Model(3, 1)
    assert (model.look(), model.look.__doc__) == (False, "Its text.")
    with pytest.raises(AssertionError):
        model.look(1)
    items = model.generate()
    assert (next(items), is_recorded(model), items.send(5)) == (False, True, (5, False))
    items.close()
    assert (model.at_close, is_recorded(model)) == (False, True)
    with pytest.raises(TypeError, match="plain functions"):
        frit.no_grad()(model)


def test_hooks_run_in_order_and_may_replace_values():
    model = nn.Sequential(nn.Identity())
    model[0].register_forward_hook(lambda _, given, y: y + 1)
    doubling = model[0].register_forward_hook(lambda _, given, y: y * 2, prepend=True)
    model[0].register_forward_pre_hook(lambda _, given: given[0] * 10)
    assert model(frit.ones(())).item() == 21
    assert model[0].forward(frit.ones(())).item() == 1
    twin = copy.deepcopy(model)
    doubling.remove()
    doubling.remove()
    assert (model(frit.ones(())).item(), twin(frit.ones(())).item()) == (11, 21)


def test_hooks_with_keywords_and_after_an_error():
    layer, seen = nn.Linear(3, 2), []
    layer.register_forward_pre_hook(lambda _, a, k: ((k["x"][:2],), {}), with_kwargs=True)
    layer.register_forward_hook(lambda _, a, k, y: seen.append((a[0].shape, k)), with_kwargs=True)
    hook = layer.register_forward_hook(lambda _, a, y: seen.append(y), always_call=True)
    with hook, pytest.raises(ValueError, match="does not fit"):
        layer(x=X.T)
    layer(x=X)
    assert seen == [None, ((2, 3), {})]


def test_a_hook_is_no_part_of_the_model():
    layer = nn.Linear(3, 2)
    layer.register_forward_hook(nn.Linear(2, 2)).remove()
    layer.register_forward_hook(print)
    assert list(pickle.loads(pickle.dumps(layer)).state_dict()) == ["weight", "bias"]
    assert "hook" not in repr(layer)


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("momentum", [0.1, None])
def test_batch_norm_under_checkpoint_updates_once_with_the_same_bits(depth, momentum):
    norm = nn.BatchNorm1d(3, momentum=momentum)
    plain = nn.Sequential(nn.Linear(3, 3), norm, nn.ReLU(), norm)
    staged = run = copy.deepcopy(plain)
    for _ in range(depth):
        run = frit.checkpoint(run)
    for model, call in (plain, plain), (staged, run):
        optimizer = optim.SGD(model.parameters(), 0.1)
        for _ in range(3):
            optimizer.step(frit.backward(frit.sum(call(X) ** 3)))
    assert staged[1].num_batches_tracked.item() == 6
    for name, value in plain.state_dict().items():
        assert_same(staged.state_dict()[name], read(value))


def test_batch_norm_still_refuses_vmap_and_loops_within_checkpoint():
    norm, batches = nn.BatchNorm1d(3), frit.stack([X, X])
    with pytest.raises(ValueError, match="under vmap"):
        frit.checkpoint(frit.vmap(norm))(batches)
    with pytest.raises(ValueError, match="under vmap"):
        frit.vmap(frit.checkpoint(norm))(batches)
    with pytest.raises(ValueError, match="loop's body"):
        frit.checkpoint(lambda x: frit.fori_loop(0, 2, lambda _, c: c + norm(x), x))(X)
    assert norm.num_batches_tracked.item() == 0


def network():
    model = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3), nn.Linear(3, 1))
    model[2].weight = model[0].weight
    model[0].bias.requires_grad = False
    return model


def loss_of(model, x):
    return frit.sum(model(x) ** 2)


def test_each_examples_gradients_are_one_vmap():
    model = network()
    found = frit.vmap(frit.grad(loss_of), in_axes=(None, 0))(model, X)
    assert list(found) == ["0.weight", "2.bias", "3.weight", "3.bias"]
    parameters = dict(model.named_parameters())
    for i, example in enumerate(X):
        expected = frit.backward(loss_of(model, example))
        for name, each in found.items():
            assert_close(each[i], read(expected[parameters[name]]))


def test_modules_in_a_tree_may_share_parameters():
    model = network()
    expected = frit.backward(loss_of(model, X))[model[3].bias]
    whole, head = frit.grad(lambda both: loss_of(both[0], X))([model, model[3]])
    assert_same(whole["3.bias"], read(expected))
    assert_same(head["bias"], read(expected))


def test_a_gradient_by_a_module_has_a_gradient_itself():
    model = nn.PReLU(init=3)
    first = frit.grad(lambda own: frit.sum(own.weight**3))(model)["weight"]
    assert frit.backward(frit.sum(first))[model.weight].item() == 18


def test_a_module_is_as_before_after_an_error_and_after_functional_call():
    model = nn.Linear(3, 1)
    before = read(model.weight)
    with pytest.raises(ValueError, match="does not fit"):
        frit.grad(loss_of)(model, X.T)
    assert_same(nn.functional_call(model, {"weight": X[:1], "bias": [0.0]}, X), read(X @ X[:1].T))
    assert_same(model.weight, before)
    optim.SGD(model.parameters()).step(frit.backward(loss_of(model, X)))


def test_gradients_are_a_mapping():
    model = nn.Linear(3, 1)
    gradients = frit.backward(frit.sum(model(X)))
    assert isinstance(gradients, Mapping)
    assert [id(each) for each in gradients] == [id(each) for each in model.parameters()]
    assert dict(gradients)[model.bias].tolist() == gradients.values()[1].tolist() == [6]
    assert [(p is model.bias, g.shape) for p, g in gradients.items()] == [
        (False, (1, 3)),
        (True, (1,)),
    ]
    kept = frit.Gradients(gradients)
    del gradients[model.bias]
    assert (len(gradients), gradients.get(model.bias), kept.get(model.bias).tolist()) == (
        1,
        None,
        [6],
    )
    x = frit.track(X)
    with pytest.raises(TypeError, match=r"gradients\[x\]"):
        list(frit.backward(frit.sum(x)))


def test_gradients_scale_without_overflowing_a_half_type():
    weight = nn.Parameter(frit.ones(1, frit.float16))
    same = gradients = frit.backward(frit.sum(weight * 8))
    for scaled in (
        gradients * 1e6 / 2e6,
        0.5 * gradients,
        np.float32(0.5) * gradients,
        gradients / frit.asarray(2),
    ):
        assert scaled[weight].tolist() == [4]
    gradients *= 3
    gradients /= 2
    assert (same[weight].tolist(), same[weight].dtype) == ([12], frit.float16)
    with pytest.raises(ValueError, match="one number"):
        gradients * X


def test_a_step_takes_a_dict_by_name_or_by_parameter():
    model = nn.Linear(2, 1)
    optimizer, before = optim.SGD(model.parameters(), 1), model.bias.item()
    assert model.weight.requires_grad_(False) is model.weight
    optimizer.step(frit.grad(lambda m: frit.sum(m(frit.ones(2))))(model))
    optimizer.step(dict(sum(frit.backward(frit.sum(model.bias)) for _ in range(2)).items()))
    assert model.bias.item() == pytest.approx(before - 3)
    with pytest.raises(ValueError, match="0 of its parameters have the name 'bais'"):
        optimizer.step({"bais": frit.ones(1)})


def test_max_norm_says_why_it_cannot_be_transformed():
    table, indices = nn.Embedding(5, 4, max_norm=1), frit.arange(2)
    with pytest.raises(ValueError, match="max_norm changes the weight"):
        frit.grad(lambda m: frit.sum(m(indices)))(table)
    with pytest.raises(ValueError, match="max_norm changes the weight"):
        frit.checkpoint(table)(indices)
