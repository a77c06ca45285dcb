"""For tests that are repeated on each device."""

from typing import Any

import numpy as np
import pytest

import frit
from support import gpus

DEVICES = [frit.Device("cpu"), *gpus()]

everywhere = pytest.mark.parametrize("device", DEVICES, ids=str)
on_each_gpu = pytest.mark.parametrize("gpu", gpus(), ids=str)


def on(device: frit.Device, values: Any) -> frit.Tensor:
    """A tensor of NumPy's dtype for the values. The test is skipped if the device lacks that."""
    array = np.asarray(values)
    if array.dtype == np.float64 and not device.has_float64:
        pytest.skip("it has no float64")
    return frit.asarray(array, device=device)
