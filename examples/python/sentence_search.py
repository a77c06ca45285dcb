"""Finds the lines of a text file that are nearest in meaning to a query."""

import argparse
import sys
import time
from pathlib import Path

import frit
from bert import load_bert
from common import UserError, make_parser, report, run
from texts import load_tokenizer, read_text

BATCH_SIZE = 32
MOST_TOKENS = 256  # The rest of a longer line is not looked at.


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Those that are not blank, each after its number."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


class Encoder:
    def __init__(self, name: str) -> None:
        self.model = load_bert(name)
        self.tokenizer = load_tokenizer(name)
        self.tokenizer.enable_truncation(MOST_TOKENS)
        self.tokenizer.enable_padding()

    def __call__(self, sentences: list[str]) -> frit.Tensor:
        """A unit vector for each. Those of like length go together, which saves padding."""
        order = sorted(range(len(sentences)), key=lambda i: len(sentences[i]))
        parts, reported = [], time.monotonic()
        for first in range(0, len(order), BATCH_SIZE):
            batch = self.tokenizer.encode_batch(
                [sentences[i] for i in order[first : first + BATCH_SIZE]]
            )
            tokens = frit.asarray([each.ids for each in batch])
            is_real = frit.asarray([each.attention_mask for each in batch]) == 1
            parts.append(self.model.embed(tokens, is_real))
            frit.eval(parts[-1])
            if time.monotonic() - reported > 2:
                report(f"read {first + len(batch)} of {len(order)} lines")
                reported = time.monotonic()
        return frit.concat(parts)[frit.argsort(frit.asarray(order))]


def main(arguments: argparse.Namespace) -> int:
    lines = read_lines(arguments.file)
    if not lines:
        raise UserError(f"'{arguments.file}' has no text to search.")
    encode = Encoder(arguments.model)
    vectors = encode([line for _, line in lines])
    if not arguments.queries:
        report(f"{len(lines)} lines are ready. Type a query on each line, and Ctrl-D to end.")
    for given in arguments.queries or filter(str.strip, sys.stdin):
        query = given.strip().encode(errors="replace").decode()
        scores, places = frit.topk(vectors @ encode([query])[0], min(arguments.top, len(lines)))
        print(query)
        for score, place in zip(scores.tolist(), places.tolist(), strict=True):
            print(f"  {score:6.3f}  line {lines[place][0]}: {lines[place][1]}", flush=True)
    return 0


if __name__ == "__main__":
    parser = make_parser(__doc__, "sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("file", type=Path, help="a text file with a sentence on each line")
    parser.add_argument("queries", nargs="*", help="without any, they come from standard input")
    run(parser, main)
