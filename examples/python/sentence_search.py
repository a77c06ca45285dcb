"""Finds the lines of a text file that are nearest in meaning to a query."""

import argparse
import math
import re
import sys
import time
from pathlib import Path

import charset_normalizer
from tokenizers import Tokenizer

import frit
from bert import load_bert
from common import UserError, find_file, make_parser, report, run

BATCH_SIZE = 32
MOST_TOKENS = 256  # The rest of a longer line is not looked at.
MOST_BYTES = 10**9
ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Those that are not blank, each after its number."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"'{path}' has more than 1 GB.")
    # By default it would refuse untidy text, and believe a "charset=" that the text mentions.
    match = charset_normalizer.from_path(
        path, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError(f"'{path}' is not a text file in UTF-8, UTF-16, UTF-32 or Windows-1252.")
    lines = enumerate(re.split(r"\r\n|\r|\n", text), start=1)
    return [(number, line.strip()) for number, line in lines if line.strip()]


class Encoder:
    def __init__(self, name: str) -> None:
        self.model = load_bert(name)
        path = find_file(name, "tokenizer.json")
        try:
            self.tokenizer = Tokenizer.from_file(str(path))
        except Exception as error:  # It raises no narrower class.
            raise UserError(f"'{path}' does not serve: {error}") from error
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
