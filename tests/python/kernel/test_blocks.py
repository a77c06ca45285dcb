"""What Python code may do in a kernel's branches and loops. None of it has source to be read."""

import contextlib
import re
import textwrap
import types

import pytest

import frit
from frit import kernel

HEAD = """
def f(x, out):
    i = global_index()
    s, zero = x[i], constant(0, x.dtype)
"""


def run(body):
    names = vars(kernel) | {"frit": frit, "contextlib": contextlib, "types": types, "log": []}
    names = {name: each for name, each in names.items() if not name.startswith("_")}
    exec(HEAD + textwrap.indent(textwrap.dedent(body), "    "), names)
    return kernel.define(names["f"])(frit.asarray([-1.0, 2.0]), outputs=frit.zeros(2)).tolist()


REBINDINGS = {
    "a value": """
        with when(s < 0):
            s = zero
        out[i] = s""",
    "a number": """
        s = 1.0
        with when(x[i] < 0):
            pass
        with otherwise():
            s = 2.0
        out[i] = s""",
    "an array": """
        s = x
        with when(i == 0):
            s = out
        out[i] = s[i]""",
    "a lane": """
        s = frit.zeros(2)
        with when(i == 0):
            s[0] = 1
        out[i] = s[0]""",
    "a lane that the next turn reads": """
        s = Line(s, 0)
        for k in loop(2):
            s[0] += x[k]
            out[i] = s[0]""",
    "what the next turn reads": """
        for k in loop(2):
            out[i] = s
            s = x[k]""",
    "what starts as None": """
        s = None
        for k in loop(2):
            s = x[k] if s is None else frit.maximum(s, x[k])
            out[i] = s""",
    "what the next turn of Python's loop reads": """
        for _ in range(2):
            out[i] = s
            with when(i == 0):
                s = zero""",
    "what a condition reads": """
        for _ in loop_while(lambda: s < 0):
            s = zero""",
    "what a helper's helper reads": """
        def get():
            return s
        def twice():
            return 2 * get()
        with when(s < 0):
            s = zero
        out[i] = twice()""",
    "what follows a comprehension": """
        with when(s < 0):
            s = zero
        out[i] = sum([s for s in range(3)]) + s""",
    "in a helper": """
        def relu(s):
            with when(s < 0):
                s = zero
            return s
        out[i] = relu(s)""",
    "by nonlocal, in a helper's branch": """
        def clear():
            nonlocal s
            with when(s < 0):
                s = zero
        clear()""",
    "by a callback": """
        def clear():
            nonlocal s
            s = zero
        def call_if(condition, then):
            with when(condition):
                then()
        call_if(s < 0, clear)
        out[i] = s""",
    "in a wrapped branch": """
        @contextlib.contextmanager
        def if_negative(value):
            with when(value < 0):
                yield
        with if_negative(s):
            s = zero
        out[i] = s""",
    "in a wrapped loop": """
        def both():
            yield from loop(2)
        for k in both():
            s += x[k]
            out[i] = s""",
}


@pytest.mark.parametrize("body", REBINDINGS.values(), ids=REBINDINGS)
def test_a_block_cannot_rebind(body):
    with pytest.raises(ValueError, match=r"rebinds `s`.*Make it a Variable"):
        run(body)


@pytest.mark.parametrize(
    ("start", "target"),
    [
        ("global g; g = s", "g"),
        ("g = [[s], 1]", "g[0][0]"),
        ("g = {'a': 1.0}", "g['a']"),
        ("g = types.SimpleNamespace(a=s)", "g.a"),
        ("g = type('Slotted', (), {'__slots__': ['a'], '__module__': 'user'})(); g.a = s", "g.a"),
        ("from collections import deque; g = deque([s])", "g[0]"),
        ("g = [None]", "g[0]"),
        ("g = {}", "g['a']"),
        ("g = types.SimpleNamespace(a=None)", "g.a"),
    ],
)
def test_nor_a_global_an_item_or_an_attribute(start, target):
    with pytest.raises(ValueError, match=re.escape(f"line 6 rebinds `{target}`")):
        run(f"{start}\nwith when(s < 0):\n    {target} = zero\nout[i] = {target}")


@pytest.mark.parametrize("change", ["append(zero)", "append(2.5)", "extend([s])", "pop()"])
def test_nor_change_the_length_of_a_list(change):
    with pytest.raises(ValueError, match=r"line 6 rebinds `g\[[12]\]`"):
        run(f"g = [s, s]\nwith when(s < 0):\n    g.{change}\nout[i] = sum(g)")


@pytest.mark.parametrize("jump", ["return", "return zero", "break", "continue"])
@pytest.mark.parametrize(
    "head",
    ["when(s < 0)", "when(s < 0), when(i == 0)", "frit.no_grad(), when(s < 0)"],
)
def test_a_jump_cannot_leave_a_branch(head, jump):
    with pytest.raises(ValueError, match="leaves the block on line 6"):
        run(f"for k in range(2):\n    with {head}:\n        {jump}\n    out[i] = k")


LEGAL = {
    "a name is used again": """
        for k in loop(1):
            s = x[i + k]
            out[i] = s
        for k in loop(1):
            s = x[i + k]
            out[i] += sum(s * n for n in range(2))""",
    "Python's counter is used again": """
        for k in range(2):
            pass
        with when(True):
            for k in range(3):
                if k == 2:
                    break
                out[i] += s
        out[i] += sum([k for k in range(1)])""",
    "a helper reads each loop's counter": """
        def load():
            return x[i + k]
        for _ in range(2):
            for k in loop(1):
                out[i] += load()""",
    "a helper has an attribute or a variable of that name": """
        def adder(s):
            def add(total):
                total.value += s
            return add
        add, total, value = adder(s), Variable(s), s
        with when(True):
            s = value = zero
        add(total)
        out[i] = total""",
    "a name that starts as None serves as scratch": """
        scratch = None
        for _ in range(2):
            with when(True):
                scratch = x[i]
                out[i] += scratch""",
    "a list serves as scratch": """
        scratch = [None]
        for _ in range(2):
            with when(True):
                scratch[0] = x[i]
                out[i] += scratch[0]""",
    "a list is filled and emptied": """
        terms = []
        for _ in range(2):
            with when(True):
                terms.append(s)
                out[i] += terms.pop()""",
    "a list from outside the kernel keeps a log": """
        with when(True):
            log.append(1)
            out[i] = 2 * s""",
    "a block changes its own line": """
        with when(True):
            line = frit.zeros(2)
            line[0] = line[1] = s
            out[i] = frit.sum(line)""",
    "a variable is updated in every way": """
        v = Variable(Line(s, 0))
        with when(True):
            v.value += 1
            v[1] = s
            v -= Line(1.0, 0)
        out[i] = frit.sum(v)""",
    "a jump is not taken": """
        for k in range(2):
            with when(True), frit.no_grad():
                if k > 5:
                    return
                out[i] += s""",
    "a branch ends a try and a while": """
        k = 0
        while k < 2:
            k += 1
            try:
                with when(True):
                    out[i] += s
            finally:
                pass""",
}


@pytest.mark.parametrize("body", LEGAL.values(), ids=LEGAL)
def test_it_is_no_mistake_if(body):
    assert run(body) == [-2, 4]


def test_an_element_function_may_reuse_scratch_too():
    @frit.elementwise
    def f(x):
        total, scratch = kernel.Variable(x), [None]
        for k in range(2):
            with kernel.when(x > k):
                scratch[0] = x * x
                total += scratch[0]
        return total

    assert frit.grad(lambda x: frit.sum(f(x)))(frit.asarray([1.0, 2.0])).tolist() == [3, 9]
