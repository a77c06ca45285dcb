"""The suite of whole models: its cells, and the inputs that every library gets."""

import io
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trained_networks import TASKS

GPT2 = "openai-community/gpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RESNET = "timm/resnet18.a1_in1k"
WHISPER = "openai/whisper-tiny"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"

PROMPT_LENGTH, DECODED = 128, 32
SMOLLM2_PROMPT_LENGTH, SMOLLM2_VOCABULARY = 256, 49_152
LORA_RANK, LORA_LENGTH = 8, 128
SENTENCE_LENGTH = 64
CHECKED_STEPS = 3
# At a usual rate, three steps of a deep network amplify rounding past the check's tolerance.
SMALL_RATE = 1e-6


class Sizes(NamedTuple):
    vocabulary: int
    context: int
    width: int
    layers: int
    heads: int


GPT2_SIZES = Sizes(50_257, 1024, 768, 12, 12)
# The defaults of examples/gpt/train.cpp and examples/digits.cpp.
SMALL_GPT_SIZES, SMALL_GPT_BATCH = Sizes(96, 128, 128, 4, 4), 16
DIGITS_BATCH, DIGITS_DROPOUT = 64, 0.3


class Workload(NamedTuple):
    # Does the work once, to the end.
    run: Callable[[], object]
    # Numbers that all libraries must agree on.
    result: NDArray[Any]


IN_TORCH = ("frit", "torch", "torch.compile")
EXPORTED = (*IN_TORCH, "onnxruntime", "openvino")
DTYPES = ("float32", "bfloat16")


class Cell(NamedTuple):
    # Its name in each library's module, and its arguments.
    function: str
    arguments: tuple[Any, ...] = ()
    libraries: tuple[str, ...] = IN_TORCH


# The programs that a user of PyTorch brings along, which are summed up beside its eager mode.
PORTED = {
    **{f"training/{name}": Cell("training_step", (name,), IN_TORCH[:2]) for name in TASKS},
    "whisper/transcription": Cell("transcription", (), IN_TORCH[:2]),
}

MODELS = {
    f"gpt2/prompt of {PROMPT_LENGTH}": Cell("gpt2_prompt"),
    f"gpt2/decode {DECODED} more": Cell("gpt2_decode"),
    **{
        f"smollm2/{dtype}, {work}": Cell(function, (dtype,), ("frit", "llama.cpp"))
        for dtype in DTYPES
        for work, function in (
            (f"prompt of {SMOLLM2_PROMPT_LENGTH}", "smollm2_prompt"),
            (f"decode {DECODED} more", "smollm2_decode"),
        )
    },
    **{
        f"{name}/batch {batch}": Cell("inference", (name, batch), EXPORTED)
        for name, large in (("minilm", 32), ("resnet18", 16), ("vit", 8), ("mobilenet", 16))
        for batch in (1, large)
    },
    **{
        f"attention/causal, {length}{work}": Cell("attention", (length, bool(work)), IN_TORCH[:2])
        for length in (4096, 8192)
        for work in ("", ", with gradients")
    },
    "small_gpt/training step": Cell("small_gpt"),
    "digits/training step": Cell("digits"),
    **PORTED,
    **{f"lora/{dtype}, step": Cell("lora", (dtype,), ("frit",)) for dtype in DTYPES},
}


def tokens(batch: int, length: int, vocabulary: int) -> NDArray[np.int64]:
    return np.random.default_rng(length).integers(vocabulary, size=(batch, length))


def sentences(batch: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Tokens, and a mask of those that are not padding."""
    lengths = SENTENCE_LENGTH - np.arange(batch) % (SENTENCE_LENGTH // 2)
    return tokens(batch, SENTENCE_LENGTH, 30_000), np.arange(SENTENCE_LENGTH) < lengths[:, None]


def images(batch: int, channels: int, side: int) -> NDArray[np.float32]:
    return np.random.default_rng(side).standard_normal((batch, channels, side, side), np.float32)


def inputs_of(network: str, batch: int) -> tuple[NDArray[Any], ...]:
    return sentences(batch) if network == "minilm" else (images(batch, 3, 224),)


def attention_inputs(length: int) -> list[NDArray[np.float32]]:
    """Queries, keys, values and the result's cotangent, for 4 heads of 64."""
    generator = np.random.default_rng(length)
    return [generator.standard_normal((1, 4, length, 64), np.float32) for _ in range(4)]


def smollm2_prompt() -> NDArray[np.int64]:
    return tokens(1, SMOLLM2_PROMPT_LENGTH, SMOLLM2_VOCABULARY)


def speech() -> NDArray[np.float32]:
    """Some twenty seconds of eSpeak's voice, at 16 kHz."""
    import soundfile
    import soxr

    text = (
        "The library opens at nine in the morning, and closes at six in the evening. On Saturday "
        "it stays open until noon. You may borrow up to five books at a time, and keep them for "
        "three weeks. Please do not bring food or drinks into the reading room, and speak quietly "
        "so that other people can work."
    )
    spoken = subprocess.check_output(["espeak-ng", "--stdout", "-v", "en-us", "-s", "160", text])
    samples, rate = soundfile.read(io.BytesIO(spoken), dtype="float32")
    return np.asarray(soxr.resample(samples, rate, 16_000))


def first_weights(parameters: Mapping[str, Any]) -> dict[str, NDArray[np.float32]]:
    """Values for the matrices among them, and zeros for the biases. The gains stay at one."""
    generator = np.random.default_rng(0)
    return {
        name: np.float32(0.02 if each.ndim > 1 else 0)
        * generator.standard_normal(tuple(each.shape), np.float32)
        for name, each in sorted(parameters.items())
        if each.ndim > 1 or name.endswith("bias")
    }


def training(step: Callable[[], float]) -> Workload:
    return Workload(step, np.array([step() for _ in range(CHECKED_STEPS)]))


def digits_layers(nn: Any) -> list[Any]:
    """Dropout starts once the results have been taken, since the libraries' draws differ."""
    return [
        *(nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.0), nn.Linear(512, 10)),
    ]
