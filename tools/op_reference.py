"""Prints docs/op-reference.md from the op table.

A derivative is read off the kernel that frit would run for it, so the page cannot drift from the
code. Usage: python tools/op_reference.py > docs/op-reference.md
"""

import re
from typing import NamedTuple

import frit
from frit import _core

HEADING = """# Op reference

<!-- Written by `./dev reference` from the op table. Do not edit. -->

These are the element-wise ops; [Operations](operations.md) has the others. Operands broadcast, and
may be plain numbers.

- **Dtypes** are those that it takes: **b**ool, **i**ntegers, **f**loats and **c**omplex.
  [Tensors](tensors.md#dtypes) says what the result's is.
- **Bound** is the largest error in `float32` and `float64`, [in ULP](accuracy.md); 0.5 is correct
  rounding. It is at most {half:g} on half types, and {complex:g} on complex ones.
- **Derivative** is by each real operand in turn, as frit computes it, where `y` is the result.
  `sigmoid_blend(z, w)` is `sigmoid(z) + sigmoid(-z) * w`. A name such as `i0_2` stands for that
  function's derivative of that order, which has a formula of its own.

| op | result | dtypes | bound | derivative |
|---|---|---|--:|---|"""

KINDS = {"b": "bool", "i": "int32", "f": "float32", "c": "complex64"}
# With how tightly each binds.
INFIX = {
    "logical_or": ("or", 1),
    "logical_and": ("and", 2),
    "equal": ("==", 3),
    "not_equal": ("!=", 3),
    "less": ("<", 3),
    "less_equal": ("<=", 3),
    "greater": (">", 3),
    "greater_equal": (">=", 3),
    "add": ("+", 4),
    "subtract": ("-", 4),
    "multiply": ("*", 5),
    "chain": ("*", 5),
    "divide": ("/", 5),
    "chain_over": ("/", 5),
}
TIGHTEST = 6


class Term(NamedTuple):
    text: str
    binding: int = TIGHTEST

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def _applied(op: str, operands: list[Term]) -> Term:
    if op == "negative":
        return Term(f"-{operands[0].within(TIGHTEST)}")
    if op not in INFIX:
        return Term(f"{op}({', '.join(each.text for each in operands)})")
    (sign, binding), (left, right) = INFIX[op], operands
    if sign == "*" and left.text == "1":
        return right
    return Term(f"{left.within(binding)} {sign} {right.within(binding + 1)}", binding)


def _formula(tensor: frit.Tensor, names: list[str], result: str = "") -> str:
    """Input `i` is known by its stride, which is `i + 2`."""
    terms: dict[str, Term] = {}
    plan = frit.explain(tensor + 0)
    for value, text in re.findall(r"(v\d+): \w+ = (.*)", plan):
        if stride := re.fullmatch(r"input\d+ with strides \((\d+),\)", text):
            term = Term(names[int(stride[1]) - 2])
        elif text.startswith("scalar "):
            term = Term(f"{float(text.split()[1].replace('true', '1').replace('false', '0')):.5g}")
        else:
            term = _applied(text.partition("(")[0], [terms[x] for x in re.findall(r"\bv\d+", text)])
        terms[value] = Term("y") if term.text == result and term.text not in names else term
    return list(terms.values())[-1].text.removesuffix(" + 0")


def _derivatives(op: str, names: list[str]) -> str:
    function, memory = getattr(frit, op), frit.zeros(16, dtype=frit.float64)
    truths = memory > 0
    frit.eval(memory, truths)
    *operands, cotangent = (memory[:: i + 2][:2] for i in range(len(names) + 1))
    fixed = [truths[::2][:2]] if op == "where" else []
    result, pull_back = frit.vjp(lambda *xs: function(*fixed, *xs), *operands[len(fixed) :])
    if result.dtype == frit.bool:
        return ""
    own = _formula(result, names)
    return ", ".join(f"`{_formula(x, [*names, '1'], own)}`" for x in pull_back(cotangent))


def page() -> str:
    table = _core._error_bounds()
    half, wide = (max(x.get(name, 0) for x in table.values()) for name in ("float16", "complex64"))
    rows = [HEADING.format(half=half, complex=wide)]
    for op, bounds in table.items():
        signature, summary, _ = getattr(frit, op).__nb_signature__[0]  # `round` has a second.
        names = re.findall(r"(\w+): _TensorLike", signature)
        kinds = " ".join(letter for letter, dtype in KINDS.items() if dtype in bounds)
        derivative = _derivatives(op, names) if "float32" in bounds else ""
        bound = f"{bounds['float32']:g}" if derivative else ""
        cells = [f"`{op}({', '.join(names)})`", summary, kinds, bound, derivative]
        rows.append("| " + " | ".join(each.replace("|", "\\|") for each in cells) + " |")
    return "\n".join(rows)


if __name__ == "__main__":
    print(page())
