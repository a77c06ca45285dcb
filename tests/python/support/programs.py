"""Runs the examples as users run them."""

import contextlib
import functools
import http.server
import os
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from support import run_program

ROOT = Path(__file__).parents[3]
SCRIPTS = ROOT / "examples" / "python"


def program(name):
    if name.endswith(".py"):
        return [sys.executable, SCRIPTS / name]
    path = Path(os.getenv("FRIT_TEST_EXAMPLES", ROOT / "build/release/examples"), name)
    if not path.exists():
        pytest.skip(f"{name} has not been built")
    return [path]


def output(name, *arguments, **options):
    process = run_program(*program(name), *arguments, **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


def complaint(name, *arguments, **options):
    process = run_program(*program(name), *arguments, **options)
    assert process.returncode in (1, 2)
    assert "Traceback" not in process.stderr
    return process.stderr


def folder_of(model, *files):
    """Where the Hub's own client has put a model's weights and these files."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        paths = [
            hf_hub_download(model, name) for name in ("config.json", "model.safetensors", *files)
        ]
    except LocalEntryNotFoundError as error:
        pytest.skip(f"the Hugging Face Hub cannot be reached for {model}: {error}")
    return Path(paths[0]).parent


@contextlib.contextmanager
def serving_as_hub(root):
    """Serves `root`/OWNER/NAME/resolve/main on this machine, and gives the variables for that."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(root / "home"),
            "HF_HUB_CACHE": "",
            "HF_HUB_OFFLINE": "0",
            "no_proxy": "127.0.0.1",
        }
        server.shutdown()


def assert_near(ours, theirs):
    expected = theirs.detach().numpy()
    assert ours.shape == expected.shape
    assert np.abs(np.asarray(ours) - expected).max() <= 1e-4 * np.abs(expected).max()
