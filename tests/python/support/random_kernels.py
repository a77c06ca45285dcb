"""Seeded kernels with branches, loops and barriers, and a plain Python machine that runs them.

A program is a tree of tuples. Every value is an int64 that stays small.
"""

import itertools
import operator
import random

import numpy as np

import frit
from frit import kernel

VARIABLES = 3
WIDTH = 97
ARITHMETIC = {
    "add": operator.add,
    "subtract": operator.sub,
    "minimum": min,
    "maximum": max,
}
COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}
LOGIC = {"logical_and": operator.and_, "logical_or": operator.or_}
OPS = ARITHMETIC | COMPARISONS | LOGIC | {"multiply": operator.mul, "remainder": operator.mod}


class Generator:
    def __init__(self, seed):
        self.random = r = random.Random(seed)
        rank = r.choice([1, 2, 2, 3])
        self.grid = (*(r.randint(1, 3) for _ in range(rank - 1)), r.choice([1, 5, 33, 70, 90]))
        self.workgroup = ()
        if r.random() < 0.5:
            self.workgroup = (*(r.randint(1, 2) for _ in range(rank - 1)), r.choice([1, 7, 16, 40]))
        self.scalar = r.randint(-3, 40)
        self.table = np.array([r.randint(-5, 20) for _ in range(WIDTH)])
        self.body = self.block(3, 0, is_uniform=bool(self.workgroup), in_loop=False)

    def value(self, depth, counters):
        r = self.random
        if depth == 0 or r.random() < 0.2:
            leaves = [
                ("index", len(self.grid) - 1),
                ("index", len(self.grid) - 1),
                ("index", r.randrange(len(self.grid))),
                ("number", r.randint(-4, 40)),
                ("scalar",),
                ("variable", r.randrange(VARIABLES)),
            ]
            return r.choice(leaves + [("counter", k) for k in range(counters)])
        a, b = self.value(depth - 1, counters), self.value(depth - 1, counters)
        kind = r.random()
        if kind < 0.15:
            return ("load", ("minimum", ("maximum", a, ("number", 0)), ("number", WIDTH - 1)))
        if kind < 0.3:
            return ("where", self.condition(depth - 1, counters), a, b)
        if kind < 0.4:
            return ("multiply", a, r.choice([("scalar",), ("number", r.randint(-1, 2))]))
        return (r.choice(list(ARITHMETIC)), a, b)

    def condition(self, depth, counters):
        r = self.random
        if depth > 0 and r.random() < 0.3:
            return (r.choice(list(LOGIC)), *(self.condition(depth - 1, counters) for _ in range(2)))
        return (r.choice(list(COMPARISONS)), *(self.value(depth, counters) for _ in range(2)))

    def block(self, depth, counters, is_uniform, in_loop):
        count = self.random.randint(2, 4)
        return [self.statement(depth, counters, is_uniform, in_loop) for _ in range(count)]

    def statement(self, depth, counters, is_uniform, in_loop):
        r = self.random
        kind, value = r.random(), self.value(2, counters)
        small = ("remainder", value, ("number", 101))
        if depth > 0 and kind < 0.4:
            together = is_uniform and r.random() < 0.6
            if kind < 0.22:
                test = (
                    ("less", ("scalar",), ("number", 20))
                    if together
                    else self.condition(1, counters)
                )
                return (
                    "when",
                    test,
                    *(self.block(depth - 1, counters, together, False) for _ in range(2)),
                )
            first = (
                ("number", 0)
                if together or r.random() < 0.5
                else ("remainder", value, ("number", 3))
            )
            last = (
                "remainder",
                ("scalar",) if together else self.value(1, counters),
                ("number", 5),
            )
            return (
                "loop",
                first,
                last,
                self.block(depth - 1, counters + 1, together, not together),
            )
        if is_uniform and kind < 0.6:
            return (r.choice(["rotate", "group_sum", "group_max"]), r.randrange(VARIABLES), small)
        if in_loop and kind < 0.55:
            return ("break_if", self.condition(1, counters))
        if kind < 0.75:
            return (r.choice(["store", "count"]), small)
        return ("assign", r.randrange(VARIABLES), small)

    def threads(self):
        """The grid, rounded up to whole workgroups."""
        sizes = self.workgroup or (1,) * len(self.grid)
        return tuple(
            -(-extent // size) * size for extent, size in zip(self.grid, sizes, strict=True)
        )


def compute(node, leaves, apply):
    name, *operands = node
    if name in ("index", "number", "scalar", "variable", "counter"):
        return leaves(name, *operands)
    return apply(name, *(compute(each, leaves, apply) for each in operands))


def run_in_frit(program, device):
    rank = len(program.grid)

    @kernel.define(workgroup=program.workgroup)
    def generated(table, scalar, trail, counts, finals):
        index = tuple(kernel.global_index(axis) for axis in range(rank))
        variables = [kernel.Variable(k) for k in range(VARIABLES)]
        if program.workgroup:
            size = int(np.prod(program.workgroup))
            ring = kernel.shared_array(size, frit.int64)
            thread = 0
            for axis in range(rank):
                thread = thread * kernel.group_size(axis) + kernel.local_index(axis)

        def value(node, counters):
            def leaves(name, k=0):
                if name == "number":
                    return kernel.constant(k, frit.int64)
                return {
                    "index": index,
                    "scalar": [scalar],
                    "variable": variables,
                    "counter": counters,
                }[name][k]

            return compute(
                node,
                leaves,
                lambda name, *xs: table[xs[0]] if name == "load" else getattr(frit, name)(*xs),
            )

        def run(block, counters):
            for name, *parts in block:
                if name == "when":
                    with kernel.when(value(parts[0], counters)):
                        run(parts[1], counters)
                    with kernel.otherwise():
                        run(parts[2], counters)
                elif name == "loop":
                    for k in kernel.loop(value(parts[0], counters), value(parts[1], counters)):
                        run(parts[2], [*counters, k])
                elif name == "break_if":
                    kernel.break_if(value(parts[0], counters))
                elif name == "store":
                    trail[index] = (3 * trail[index] + value(parts[0], counters)) % 10007
                elif name == "count":
                    counts.atomic_add(value(parts[0], counters), 1)
                elif name == "assign":
                    variables[parts[0]].value = value(parts[1], counters)
                elif name == "rotate":
                    ring[thread] = value(parts[1], counters)
                    kernel.barrier()
                    variables[parts[0]].value = ring[(thread + 1) % size]
                    kernel.barrier()
                else:
                    variables[parts[0]].value = getattr(kernel, name)(value(parts[1], counters))

        run(program.body, [])
        finals[(*index, 0)] = kernel.Line(*variables[:-1])

    shape = program.threads()
    outputs = [
        frit.zeros(shape, dtype=frit.int64),
        frit.zeros(101, dtype=frit.int32),
        frit.zeros((*shape, VARIABLES - 1), dtype=frit.int64),
    ]
    table = frit.asarray(program.table, device=device)
    return [
        np.asarray(x) for x in generated(table, program.scalar, outputs=outputs, grid=program.grid)
    ]


def run_in_python(program):
    shape = program.threads()
    trail, counts = np.zeros(shape, np.int64), np.zeros(101, np.int32)
    finals = np.zeros((*shape, VARIABLES - 1), np.int64)

    def apply(name, *xs):
        if name == "load":
            return int(program.table[xs[0]])
        return (xs[1] if xs[0] else xs[2]) if name == "where" else OPS[name](*xs)

    def thread(index):
        """Yields where it meets its workgroup, and is sent its part of the outcome."""
        variables = list(range(VARIABLES))

        def value(node, counters):
            def leaves(name, k=0):
                if name == "number":
                    return k
                return {
                    "index": index,
                    "scalar": [program.scalar],
                    "variable": variables,
                    "counter": counters,
                }[name][k]

            return compute(node, leaves, apply)

        def run(block, counters):
            for name, *parts in block:
                if name == "when":
                    yield from run(parts[1] if value(parts[0], counters) else parts[2], counters)
                elif name == "loop":
                    for k in range(value(parts[0], counters), value(parts[1], counters)):
                        if (yield from run(parts[2], [*counters, k])):
                            break
                elif name == "break_if":
                    if value(parts[0], counters):
                        return True
                elif name == "store":
                    trail[index] = (3 * trail[index] + value(parts[0], counters)) % 10007
                elif name == "count":
                    counts[value(parts[0], counters)] += 1
                elif name == "assign":
                    variables[parts[0]] = value(parts[1], counters)
                else:
                    variables[parts[0]] = yield name, value(parts[1], counters)
            return False

        yield from run(program.body, [])
        finals[index] = variables[:-1]
        yield "done", 0

    sizes = program.workgroup or (1,) * len(shape)
    for corner in itertools.product(
        *(range(0, n, size) for n, size in zip(shape, sizes, strict=True))
    ):
        group = [thread(tuple(map(operator.add, corner, own))) for own in np.ndindex(sizes)]
        replies = [None] * len(group)
        while True:
            names, values = zip(
                *(each.send(reply) for each, reply in zip(group, replies, strict=True)), strict=True
            )
            if names[0] == "done":
                break
            total = sum(values) if names[0] == "group_sum" else max(values)
            replies = [*values[1:], values[0]] if names[0] == "rotate" else [total] * len(group)
    return [trail, counts, finals]


def mismatches(seeds, device="cpu"):
    programs = {seed: Generator(seed) for seed in seeds}
    return [
        seed
        for seed, program in programs.items()
        if not all(map(np.array_equal, run_in_frit(program, device), run_in_python(program)))
    ]
