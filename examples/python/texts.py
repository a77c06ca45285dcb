"""Reading a text file, and a model's tokenizer."""

import math
import re
from pathlib import Path

import charset_normalizer
from tokenizers import Tokenizer

from common import UserError, find_file

MOST_BYTES = 10**9
ENCODINGS = ["utf_8", "cp1252", *(f"utf_{n}{end}" for n in (16, 32) for end in ("", "_le", "_be"))]


def read_text(path: Path) -> str:
    """Its lines end in a line feed, however they were saved."""
    if path.stat().st_size > MOST_BYTES:
        raise UserError(f"'{path}' has more than 1 GB.")
    # By default it would refuse untidy text, and believe a "charset=" that the text mentions.
    match = charset_normalizer.from_path(
        path, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise UserError(f"'{path}' is not a text file in UTF-8, UTF-16, UTF-32 or Windows-1252.")
    return re.sub(r"\r\n?", "\n", text)


def load_tokenizer(model: str) -> Tokenizer:
    path = find_file(model, "tokenizer.json")
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # It raises no narrower class.
        raise UserError(f"'{path}' does not serve: {error}") from error
