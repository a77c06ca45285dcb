"""Each mistake in a kernel gets a message that says what to do."""

import re

import pytest

import frit
from frit import kernel
from frit.kernel import Variable, barrier, break_if, global_index, local_index, loop, when

MISTAKES = []


def mistake(error, message, **options):
    def add(f):
        MISTAKES.append(pytest.param(f, error, message, options, id=f.__name__))
        return f

    return add


@mistake(TypeError, "when, loop or break_if")
def python_if(x, out):
    if x[0] > 0:
        out[0] = 1


@mistake(TypeError, "& | ~ for and, or, not")
def python_and(x, out):
    out[0] = x[0] and x[1]


@mistake(TypeError, "only known while the kernel runs")
def python_range(x, out):
    range(x.size)


@mistake(TypeError, "only known while the kernel runs")
def python_while(x, out):
    bool(Variable(True))


@mistake(TypeError, "`with when(condition):`")
def if_when(x, out):
    bool(when(x[0] > 0))


@mistake(TypeError, "Put `lambda:` before it")
def while_without_lambda(x, out):
    next(kernel.loop_while(x[0] > 0))


@mistake(ValueError, "left before its end")
def python_break(x, out):
    for _ in loop(3):
        break


@mistake(ValueError, "`continue` leaves the block on line")
def early_return(x, out):
    with when(global_index() >= x.size):
        return
    out[0] = 1


@mistake(ValueError, "`continue` leaves the block on line")
def python_continue(x, out):
    for i in loop(3):
        with when(x[i] > 0):
            pass
        with kernel.otherwise():
            continue
        out[i] = 1


@mistake(TypeError, "Use loop")
def iteration(x, out):
    list(x)


@mistake(
    TypeError, "multiply: a kernel's values do not mix dtypes, and these are float32 and int64"
)
def mixed_operands(x, out):
    out[0] = x[0] * global_index()


@mistake(TypeError, "out is float32, but the value is int64. Convert it with astype")
def mixed_store(x, out):
    out[0] = global_index()


@mistake(TypeError, "the Variable is int64, but the number is float32")
def mixed_variable(x, out):
    Variable(0).value = 0.5


@mistake(TypeError, "the Line is float32, but the value is int64")
def mixed_line(x, out):
    kernel.Line(x[0], global_index())


@mistake(ValueError, "300 does not fit uint8")
def number_too_large(x, out):
    Variable(300, frit.uint8)


@mistake(TypeError, "must be bool, not float32")
def float_condition(x, out):
    with when(x[0]):
        pass


@mistake(ValueError, "Apply any or all")
def line_condition(x, out):
    with when(x.line(0, 2) > 0):
        pass


@mistake(TypeError, "an index must be an integer, not float32")
def float_index(x, out):
    out[x[0]] = 1


@mistake(TypeError, "use line")
def slice_index(x, out):
    x[0:2]


@mistake(IndexError, "x has 1 axes, but the index has 2 entries")
def too_many_indices(x, out):
    x[0, 0]


@mistake(ValueError, "x is an input, and cannot be written")
def store_in_input(x, out):
    x[0] = 1


@mistake(ValueError, "escaped from the branch or the loop that made it. Make a Variable")
def escape_from_branch(x, out):
    with when(x[0] < 0):
        y = -x[0]
    out[0] = y


@mistake(ValueError, "rebinds `total[0]`")
def escape_from_loop(x, out):
    total = [x[0]]
    for i in loop(3):
        total[0] += x[i]
    frit.exp(total[0])


@mistake(ValueError, "rebinds `y`")
def forgotten_value(x, out):
    y = Variable(x[0])
    with when(y > 2):
        y = 1.0
    out[0] = y


@mistake(ValueError, "rebinds `total`")
def carried_between_turns(x, out):
    total = x[0]
    for i in loop(1, 4):
        total += x[i]
        out[i] = total


@mistake(ValueError, "rebinds `i`")
def stride_without_a_variable(x, out):
    i = global_index()
    for _ in kernel.loop_while(lambda: i < x.size):  # noqa: B023
        i = global_index() + 4


@mistake(ValueError, "variable[i] = v for variable.value[i] = v")
def lane_of_a_copy(x, out):
    Variable(x.line(0, 2)).value[1] = 7


@mistake(ValueError, "assigns to a temporary")
def lane_of_a_copy_updated(x, out):
    v = Variable(x.line(0, 2))
    v.value[1] += 7


@mistake(ValueError, "assigns to a temporary")
def lane_of_a_slice(x, out):
    Variable(x.line(0, 4))[2:][0] = 7


@mistake(ValueError, "assigns to a temporary")
def lane_of_a_load(x, out):
    out.line(0, 2)[0] = 7


@mistake(ValueError, "assigns to a temporary")
def element_of_a_load(x, out):
    out[0][...] = 7


@mistake(ValueError, "needs 4100 bytes of private arrays, and the limit on every device is 4096")
def too_much_private_memory(x, out):
    kernel.private_array((32, 32), frit.float32)
    kernel.private_array(2, frit.float16)


@mistake(ValueError, "private array 0 has one thread, and no atomics")
def private_atomic(x, out):
    kernel.private_array(2, frit.float32).atomic_add(0, 1)


@mistake(ValueError, "an Array has escaped")
def private_array_escapes(x, out):
    with when(True):
        own = kernel.private_array(2, frit.float32)
    out[0] = own[0]


@mistake(ValueError, "is in a branch that depends on the thread", workgroup=4)
def barrier_behind_a_private_array(x, out):
    own = kernel.private_array(1, frit.bool)
    own[0] = local_index() == 0
    with when(own[0]):
        barrier()


@mistake(ValueError, "a Variable has escaped")
def variable_escapes(x, out):
    with when(True):
        y = Variable(1)
    y.value = 2


@mistake(ValueError, "a value has escaped from another kernel")
def captured_by_an_inner_kernel(x, out):
    y = x[0]
    frit.elementwise(lambda z: z + y)(frit.ones(2))


@mistake(ValueError, "Pass it as an argument")
def captured_tensor(x, out):
    x[0] * frit.ones(100)


@mistake(ValueError, "tracked tensor whose gradient would be lost")
def captured_parameter(x, out):
    out[0] = x[0] * frit.track(frit.ones(()))


@mistake(ValueError, "index an Array with a value")
def line_at_a_value(x, out):
    x.line(0, 2)[global_index()]


@mistake(
    ValueError,
    "a workgroup reduction or a plane's function is in a branch that depends on the thread",
    workgroup=4,
)
def barrier_in_branch(x, out):
    with when(local_index() < 2):
        barrier()


@mistake(ValueError, "is in a loop that depends on the thread", workgroup=4)
def barrier_before_a_break(x, out):
    for i in loop(3):
        kernel.group_sum(x[i])
        break_if(x[local_index()] > 0)


@mistake(ValueError, "is in a branch that depends on the thread", workgroup=4)
def barrier_behind_a_variable(x, out):
    flag = Variable(False)
    for _ in loop(2):
        with when(flag):
            barrier()
        with when(local_index() == 0):
            flag.value = True


@mistake(ValueError, "barrier needs workgroups")
def barrier_without_workgroups(x, out):
    barrier()


@mistake(
    ValueError,
    "needs 32784 bytes of workgroup memory, and the limit on every device is 32768",
    workgroup=4,
)
def too_much_workgroup_memory(x, out):
    kernel.shared_array((64, 128), frit.float32)
    kernel.group_sum(x[0])


@mistake(ValueError, "outside branches and loops", workgroup=4)
def shared_array_in_a_loop(x, out):
    for _ in loop(2):
        kernel.shared_array(2, frit.float32)


@mistake(ValueError, "a workgroup has 1 to 256 threads", workgroup=(16, 17))
def workgroup_too_large(x, out):
    pass


@mistake(ValueError, "must have the same number of axes", workgroup=(2, 2))
def workgroup_of_another_rank(x, out):
    pass


@mistake(ValueError, "the grid has 1 axes")
def missing_axis(x, out):
    global_index(1)


@mistake(TypeError, "atomics need a dtype of 32 or 64 bits", workgroup=4)
def narrow_atomic(x, out):
    kernel.shared_array(2, frit.float16).atomic_add(0, 1)


@mistake(ValueError, "directly in a loop")
def break_in_a_branch(x, out):
    for _ in loop(2):
        with when(x[0] > 0):
            break_if(True)


@mistake(ValueError, "otherwise must follow a when")
def lone_otherwise(x, out):
    with kernel.otherwise():
        pass


@mistake(ValueError, "step cannot be 0")
def zero_step(x, out):
    next(loop(0, 3, 0))


@mistake(TypeError, "returns nothing")
def returns(x, out):
    return x[0]


@mistake(TypeError, "but the launch has 2 arguments and outputs")
def missing_parameter(x):
    pass


@pytest.mark.parametrize(("f", "error", "message", "options"), MISTAKES)
def test_the_message(f, error, message, options):
    with pytest.raises(error, match=re.escape(message)) as caught:
        kernel.Kernel(f, **options)(frit.ones(4), outputs=frit.zeros(4))
    assert isinstance(caught.value, frit.Error)
    assert frit.elementwise(lambda x: x + 1)(1).item() == 2


def test_a_value_means_nothing_after_its_kernel():
    kept = []
    kernel.define(lambda x, out: kept.extend([x, x[0]]))(frit.ones(1), outputs=frit.zeros(1))
    for use in (lambda: kept[1] + 1, lambda: kept[0][0], lambda: kept[0].size):
        with pytest.raises(ValueError, match="escaped from its kernel"):
            use()
    with pytest.raises(TypeError, match="outlive the kernel"):
        kept[1].item()
    with pytest.raises(ValueError, match="escaped from another kernel"):
        frit.elementwise(lambda x: x + kept[1])(frit.ones(1))
    with pytest.raises(ValueError, match="only has a meaning inside a kernel"):
        Variable(0)


def test_mistakes_in_element_functions():
    x = frit.ones(3)
    for f, operands, error, message in [
        (lambda a: global_index(), [x], ValueError, "global_index needs a whole kernel"),
        (lambda a: a * x, [x], ValueError, "returns single values"),
        (lambda a: None, [x], TypeError, "must return values"),
        (lambda a, b: a + b, [x, frit.ones(2)], ValueError, "do not broadcast"),
        (lambda a, b: a + b, [x, frit.arange(3)], TypeError, "do not mix dtypes"),
        (lambda a: a, [x * 1j], TypeError, "real, not complex64"),
        (lambda a: max(a, 0), [x], TypeError, "maximum for max"),
    ]:
        with pytest.raises(error, match=message):
            frit.elementwise(f)(*operands)
    with pytest.raises(ValueError, match="names no language"):
        frit.elementwise(frit.exp).source("glsl", x)
