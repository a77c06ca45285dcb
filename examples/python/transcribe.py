"""Writes down what is said in recordings."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from tokenizers import Tokenizer

import frit
from common import UserError, find_file, make_parser, report, run
from frit import nn
from whisper import RATE, load_whisper


def read_speech(path: Path) -> Iterator[Any]:
    """Blocks of one channel at Whisper's rate, so that a long recording takes no more memory."""
    with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
        if file.frames == 0:
            raise UserError("it has no samples.")
        resampler = soxr.ResampleStream(file.samplerate, RATE, 1)
        while len(block := file.read(file.samplerate, "float32", always_2d=True)):
            if not np.isfinite(block).all():
                raise UserError("some of its samples are not numbers.")
            yield resampler.resample_chunk(block.mean(axis=1))
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def pieces(blocks: Iterator[Any], span: int) -> Iterator[frit.Tensor]:
    """Up to `span` samples at a time. Each cut falls at the quietest moment of the last third."""
    moment, earliest = RATE // 5, span * 2 // 3
    waiting = np.zeros(0, np.float32)
    for block in blocks:
        waiting = np.concatenate([waiting, block])
        while len(waiting) > span:
            loudness = nn.avg_pool1d(
                frit.asarray(waiting[None, earliest:span]) ** 2, moment, moment // 4
            )
            cut = earliest + int(frit.argmin(loudness)) * (moment // 4) + moment // 2
            yield frit.asarray(waiting[:cut])
            waiting = waiting[cut:]
    if len(waiting):
        yield frit.asarray(waiting)


def main(arguments: argparse.Namespace) -> int:
    model, task = (
        load_whisper(arguments.model),
        "translate" if arguments.translate else "transcribe",
    )
    model.vocabulary.check(arguments.language, task)
    tokenizer = Tokenizer.from_file(str(find_file(arguments.model, "tokenizer.json")))
    status = 0
    for path in arguments.recordings:
        try:
            for piece in pieces(read_speech(path), model.encoder.span):
                tokens = model(piece, arguments.language, task)
                text = " ".join(map(str, tokens)) if arguments.tokens else tokenizer.decode(tokens)
                print(f"{path}: " * (len(arguments.recordings) > 1) + text.strip(), flush=True)
        except (soundfile.LibsndfileError, UserError, OSError) as error:
            cause = getattr(error, "error_string", None) or getattr(error, "strerror", error)
            report(f"'{path}' cannot be read as a recording: {cause}")
            status = 1
    return status


if __name__ == "__main__":
    parser = make_parser(__doc__, "openai/whisper-tiny", None)
    parser.add_argument("recordings", nargs="+", type=Path, help="WAV, FLAC, Ogg or MP3 files")
    parser.add_argument("--language", help="what is spoken, such as en or fr (default: guess)")
    parser.add_argument("--translate", action="store_true", help="write it down in English")
    parser.add_argument("--tokens", action="store_true", help="show the tokens' numbers instead")
    run(parser, main)
