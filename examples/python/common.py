"""What the examples share: their command lines, and finding a model's files."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import frit


class UserError(Exception):
    """Something that the user can put right, which needs no traceback."""


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)


def make_parser(
    description: str | None, model: str, top: str | None = "how many answers to show (5)"
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--model", default=model, help=f"a name on the Hugging Face Hub, or a folder ({model})"
    )
    parser.add_argument("--device", help="where to compute: cpu, cuda, cuda:1, opencl or metal")
    if top is not None:
        parser.add_argument("--top", type=positive, default=5, help=top)
    return parser


def run(parser: argparse.ArgumentParser, program: Callable[[argparse.Namespace], int]) -> None:
    """Ends the process with the program's status, or with its error."""
    arguments = parser.parse_intermixed_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        if arguments.device:
            frit.set_default_device(arguments.device)
        sys.exit(program(arguments))
    except (UserError, frit.Error, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def report(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def find_file(model: str, name: str) -> Path:
    """A model's file, from a folder or else from the model of that name on the Hub."""
    if Path(model).is_dir():
        if not (Path(model) / name).is_file():
            raise UserError(f"the folder {model!r} has no {name}.")
        return Path(model) / name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))
    except Exception as error:  # Its HTTP client's errors share no base with its own.
        cause = str(error).strip().partition("\n")[0]
        raise UserError(
            f"{model!r} is no folder, and its {name} cannot be downloaded: {cause}"
        ) from error


def read_config(model: str, use: Callable[[Any], Any], name: str = "config.json") -> Any:
    """What `use` makes of that file of the model's."""
    path = find_file(model, name)
    try:
        return use(json.loads(path.read_bytes()))
    except KeyError as error:
        raise UserError(f"'{path}' does not serve: it lacks {error}.") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise UserError(f"'{path}' does not serve: {error}") from error
