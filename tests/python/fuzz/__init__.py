"""A differential fuzzer over whole programs. `./dev fuzz --help` tells how to run it.

`generator` and `proposals` make a `program`. `judge` runs it in every way that frit can, and beside
the `reference`, and `shrink` cuts a failure down to a few lines.
"""
