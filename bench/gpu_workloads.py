"""The models and operations that are timed on a GPU, and the inputs that every library gets."""

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from programs import Array, Function

Shape = tuple[int, ...]

GPT2_BATCH, RESNET_BATCH, CLASSES = 8, 64, 1000
PROMPT_LENGTH, DECODED = 256, 32


class LlamaSizes(NamedTuple):
    """Those of Llama 3.2 1B."""

    vocabulary: int = 128_256
    width: int = 2048
    layers: int = 16
    heads: int = 32
    groups: int = 8
    hidden: int = 8192
    base: float = 500_000

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    def layer_shapes(self) -> dict[str, Shape]:
        width, hidden, narrow = self.width, self.hidden, self.groups * self.head_width
        attention = {"q": width, "k": narrow, "v": narrow, "o": width}
        shapes = {name: (rows, width) for name, rows in attention.items()}
        return shapes | {"gate": (hidden, width), "up": (hidden, width), "down": (width, hidden)}


LLAMA = LlamaSizes()


class Toolkit(NamedTuple):
    """One library's spelling of what the inputs and the operations need."""

    module: Any
    astype: Function
    sort: Function
    topk: Function
    cumulative_sum: Function
    index_add: Function
    copy: Function
    sum: Function
    softmax: Function
    attention: Function
    # Takes a function, its result's cotangent and its arguments.
    gradients: Function


@cache
def _pool() -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(4_194_301, np.float32)  # A prime number.


def normal(kit: Toolkit, shape: Shape, seed: int, dtype: str, scale: float = 1) -> Array:
    """Drawing a billion numbers on the host would take longer than the benchmark. So they are
    picked from a pool, on the device."""
    xp = kit.module
    picks = (xp.arange(math.prod(shape)) * (2 * seed + 1) + 7919 * seed) % len(_pool())
    return kit.astype(xp.reshape(xp.asarray(_pool())[picks] * scale, shape), getattr(xp, dtype))


def first_weights(kit: Toolkit, parameters: Mapping[str, Any], gain: float) -> dict[str, Array]:
    """Values for the matrices among them, and zeros for the biases. The gains stay at one."""
    weights = {}
    for seed, (name, each) in enumerate(sorted(parameters.items())):
        shape = tuple(each.shape)
        if len(shape) > 1:
            weights[name] = normal(kit, shape, seed, "float32", gain / math.prod(shape[1:]) ** 0.5)
        elif name.endswith("bias"):
            weights[name] = kit.module.zeros(shape)
    return weights


def llama_weights(kit: Toolkit) -> tuple[Array, list[dict[str, Array]]]:
    """The embedding, which is also the last layer, and the others."""
    seeds = iter(range(1000))

    def matrix(shape: Shape) -> Array:
        return normal(kit, shape, next(seeds), "bfloat16", shape[1] ** -0.5)

    def layer() -> dict[str, Array]:
        ones = kit.module.ones(LLAMA.width, dtype=kit.module.bfloat16)
        matrices = {name: matrix(shape) for name, shape in LLAMA.layer_shapes().items()}
        return matrices | {"norm_1": ones, "norm_2": ones + 0}

    return matrix((LLAMA.vocabulary, LLAMA.width)), [layer() for _ in range(LLAMA.layers)]


def resnet50(nn: Any) -> Any:
    def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[Any]:
        return [
            nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(outputs),
        ]

    class Bottleneck(nn.Module):  # type: ignore[misc]
        def __init__(self, inputs: int, width: int, stride: int) -> None:
            super().__init__()
            self.branch = nn.Sequential(
                *(*convolution(inputs, width, 1), nn.ReLU()),
                *(*convolution(width, width, 3, stride), nn.ReLU()),
                *convolution(width, 4 * width, 1),
            )
            self.shortcut = nn.Identity()
            if inputs != 4 * width:
                self.shortcut = nn.Sequential(*convolution(inputs, 4 * width, 1, stride))
            self.relu = nn.ReLU()

        def forward(self, x: Array) -> Array:
            return self.relu(self.branch(x) + self.shortcut(x))

    layers, inputs = [*convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for number in range(count):
            layers.append(Bottleneck(inputs, width, 2 if number == 0 and width > 64 else 1))
            inputs = 4 * width
    return nn.Sequential(*layers, nn.AvgPool2d(7), nn.Flatten(), nn.Linear(inputs, CLASSES))


class Operation(NamedTuple):
    define: Callable[[Toolkit], Function]
    shapes: tuple[Shape, ...]
    dtype: str = "float32"
    # If it is not 0, the first input is of indices below it.
    limit: int = 0

    def make_inputs(self, kit: Toolkit) -> list[Array]:
        inputs = [normal(kit, shape, seed, self.dtype) for seed, shape in enumerate(self.shapes)]
        if self.limit:
            indices = np.random.default_rng(0).integers(self.limit, size=self.shapes[0])
            inputs[0] = kit.module.asarray(indices)
        return inputs


def _attention(shape: Shape) -> dict[str, Operation]:
    size = "x".join(map(str, shape))
    return {
        f"causal attention/{size} bfloat16": Operation(
            lambda kit: kit.attention, (shape,) * 3, "bfloat16"
        ),
        f"attention and its gradients/{size} bfloat16": Operation(
            lambda kit: lambda *inputs: kit.gradients(kit.attention, *inputs),
            (shape,) * 4,
            "bfloat16",
        ),
    }


def _scatter_add(count: int, *target: int) -> Operation:
    def define(kit: Toolkit) -> Function:
        return lambda index, source, base: kit.index_add(base, index, source)

    return Operation(define, ((count,), (count, *target[1:]), target), limit=target[0])


OPERATIONS = {
    "sort/2^24": Operation(lambda kit: kit.sort, ((2**24,),)),
    "sort/4096x1024": Operation(lambda kit: kit.sort, ((4096, 1024),)),
    "top 50/128256": Operation(lambda kit: lambda x: kit.topk(x, 50), ((1, 128_256),)),
    "cumulative_sum/2^26": Operation(lambda kit: kit.cumulative_sum, ((2**26,),)),
    "cumulative_sum/262144x256": Operation(lambda kit: kit.cumulative_sum, ((262_144, 256),)),
    "index_add/2^24 into 2^20": _scatter_add(2**24, 2**20),
    "index_add/8192 rows into 50257x768": _scatter_add(8192, 50_257, 768),
    "transposed copy/8192x8192": Operation(lambda kit: lambda x: kit.copy(x.mT), ((8192, 8192),)),
    "row sums/32768x4096 bfloat16": Operation(
        lambda kit: lambda x: kit.sum(x, 1), ((32_768, 4096),), "bfloat16"
    ),
    "column sums/32768x4096 bfloat16": Operation(
        lambda kit: lambda x: kit.sum(x, 0), ((32_768, 4096),), "bfloat16"
    ),
    "softmax/131072x1024 bfloat16": Operation(
        lambda kit: kit.softmax, ((131_072, 1024),), "bfloat16"
    ),
    **_attention((8, 12, 1024, 64)),
    **_attention((2, 16, 4096, 128)),
}

# It has no peer.
QUANTIZED = f"Llama 1B in Q4_0/decode {DECODED} after {PROMPT_LENGTH}"
# A cell's function in gpu_in_frit.py and gpu_in_torch.py, and its arguments.
GPU_MODELS: dict[str, tuple[Any, ...]] = {
    f"GPT-2/training step of {GPT2_BATCH}x1024": ("gpt2_step",),
    f"Llama 1B/decode {DECODED} after {PROMPT_LENGTH}": ("llama_decode",),
    QUANTIZED: ("quantized_llama_decode", "q4_0"),
    f"ResNet-50/training step of {RESNET_BATCH}": ("resnet_step",),
}
GPU_WORKLOADS = GPU_MODELS | {cell: ("operation", cell) for cell in OPERATIONS}


def tolerance(cell: str) -> float:
    is_float32 = cell in OPERATIONS and OPERATIONS[cell].dtype == "float32"
    return 1e-4 if is_float32 else 3e-2


def sample(values: NDArray[Any]) -> NDArray[Any]:
    """Enough of a large result to compare."""
    return values.ravel()[:: values.size // 4093 | 1]
