import os
import tempfile

import pytest


def pytest_configure(config: pytest.Config) -> None:
    """Keeps the tests' compiled kernels out of the user's caches, unless told where to put them."""
    cache = tempfile.TemporaryDirectory(prefix="frit-cache-")
    config.add_cleanup(cache.cleanup)
    os.environ.setdefault("FRIT_CACHE_DIR", f"{cache.name}/frit")
    os.environ.setdefault("POCL_CACHE_DIR", f"{cache.name}/pocl")
    # JAX would take most of a GPU's memory in each process.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
