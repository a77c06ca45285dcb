"""The example of a spectral solver, run as users run it."""

import re

from support.programs import complaint, output


def test_it_follows_the_exact_solution_and_plots_it(tmp_path):
    text = output("solitons.py", "--out", tmp_path / "waves.png")
    assert float(re.search(r"at the end: (\S+)", text)[1]) < 1e-6
    assert (tmp_path / "waves.png").read_bytes().startswith(b"\x89PNG")


def test_it_explains_steps_that_are_too_long():
    assert "need more --steps" in complaint("solitons.py", "--steps", "1")
