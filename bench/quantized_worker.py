"""Runs a GGUF file in frit or llama.cpp, as told. quantized_worker.cpp does the same from C++.

    quantized_worker.py frit|llama.cpp|llama.cpp-flash FILE

It prints an empty line when it is ready to load the file. Each line of input is `start` or
`decode`, and then tokens: a new text's prompt, or more of the text to read one by one. The answer
is the seconds that this took, and the likeliest next token.
"""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

# The tokens that may follow a prompt.
ROOM = 256


class InFrit:
    def __init__(self, file: str) -> None:
        sys.path.append(str(Path(__file__).parents[1] / "examples" / "python"))
        import frit.nn
        from llama import load_gguf

        self.frit, self.load, self.file = frit, load_gguf, file
        self.model: Any = None

    def start(self, tokens: Sequence[int]) -> Any:
        self.model = self.model or self.load(self.file)
        self.caches = [self.frit.nn.KVCache(len(tokens) + ROOM) for _ in self.model.layers]
        return self.read(tokens)

    def read(self, tokens: Sequence[int]) -> Any:
        states = self.model(self.frit.asarray([tokens]), self.caches)
        return np.asarray(self.model.logits(states[0, -1]))


class InLlamaCpp:
    def __init__(self, file: str, flash_attention: bool) -> None:
        import models_in_llama_cpp

        self.peer, self.file, self.flash_attention = models_in_llama_cpp, file, flash_attention
        self.model: Any = None
        self.context: Any = None

    def start(self, tokens: Sequence[int]) -> Any:
        self.model = self.model or self.peer.load_model(Path(self.file))
        if self.context is None or self.context.length != len(tokens) + ROOM:
            self.context = self.peer.Context(self.model, self.flash_attention, len(tokens) + ROOM)
        self.context.keep(0)
        return self.read(tokens)

    def read(self, tokens: Sequence[int]) -> Any:
        return self.context.read(tokens)


def main(library: str, file: str) -> None:
    runner = InFrit(file) if library == "frit" else InLlamaCpp(file, library.endswith("flash"))
    print(flush=True)
    for command, *words in map(str.split, sys.stdin):
        tokens, begin = [int(word) for word in words], time.perf_counter()
        if command == "start":
            best = runner.start(tokens).argmax()
        else:
            best = [runner.read([token]).argmax() for token in tokens][-1]
        print(time.perf_counter() - begin, best, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
