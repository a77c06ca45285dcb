"""The networks in ONNX Runtime and OpenVINO, exported from PyTorch with static shapes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import models
from models import Workload

Runner = Callable[..., Any]


def load_in_onnxruntime(file: Path) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    session = onnxruntime.InferenceSession(file, options)
    names = [each.name for each in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))[0]


def load_in_openvino(file: Path) -> Runner:
    import openvino

    settings = {"INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    return lambda *inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def inference(load: Callable[[Path], Runner], name: str, batch: int) -> Workload:
    # In another process, so that PyTorch's memory and threads stay out of this one.
    with tempfile.TemporaryDirectory() as folder:
        file, exporter = Path(folder, "model.onnx"), Path(__file__).with_name("models_in_torch.py")
        subprocess.run([sys.executable, exporter, name, str(batch), file], check=True)
        run = load(file)
    inputs = models.inputs_of(name, batch)
    return Workload(lambda: run(*inputs), run(*inputs).copy())
