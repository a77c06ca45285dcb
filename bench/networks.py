"""Two networks with drawn weights, written once for frit and PyTorch."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Library(NamedTuple):
    nn: Any
    reshape: Callable[[Any, tuple[int, ...]], Any]
    swap_axes: Callable[[Any, int, int], Any]
    attend: Callable[[Any, Any, Any], Any]
    mean: Callable[[Any, tuple[int, ...]], Any]
    concat: Callable[[list[Any], int], Any]


def drawn_weights(state: Mapping[str, Any]) -> dict[str, NDArray[np.float32]]:
    """They keep the activations near 1, and differ enough that no peer can fold one away."""
    generator = np.random.default_rng(0)

    def draw(name: str, shape: tuple[int, ...]) -> Any:
        values = generator.standard_normal(shape, np.float32)
        if len(shape) > 1:
            return values / np.float32(np.prod(shape[1:]) ** 0.5)
        return values / 10 + name.endswith(("weight", "running_var"))

    return {name: draw(name, tuple(x.shape)) for name, x in sorted(state.items()) if x.ndim > 0}


def residual(nn: Any, *layers: Any) -> Any:
    class Residual(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.layers = nn.Sequential(*layers)

        def forward(self, x: Any) -> Any:
            return x + self.layers(x)

    return Residual()


def vit(library: Library) -> Any:
    """ViT-S/16, with the mean of its 196 patches in place of a class token."""
    nn, width, heads = library.nn, 384, 6

    class Attention(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

        def forward(self, x: Any) -> Any:
            by_head = [
                library.swap_axes(library.reshape(each(x), (*x.shape[:2], heads, -1)), 1, 2)
                for each in (self.query, self.key, self.value)
            ]
            joined = library.swap_axes(library.attend(*by_head), 1, 2)
            return self.out(library.reshape(joined, x.shape))

    def block() -> Any:
        mlp = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        parts = ([Attention()], mlp)
        return nn.Sequential(*(residual(nn, nn.LayerNorm(width), *part) for part in parts))

    class Vit(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.patches, self.places = nn.Conv2d(3, width, 16, 16), nn.Embedding(196, width)
            self.blocks = nn.Sequential(*(block() for _ in range(12)), nn.LayerNorm(width))
            self.head = nn.Linear(width, 1000)

        def forward(self, images: Any) -> Any:
            patches = library.reshape(self.patches(images), (images.shape[0], width, -1))
            x = self.blocks(library.swap_axes(patches, 1, 2) + self.places.weight)
            return self.head(library.mean(x, (1,)))

    return Vit()


def mobilenet(library: Library) -> Any:
    """MobileNetV2."""
    nn = library.nn

    def layer(inputs: int, outputs: int, size: int = 1, stride: int = 1, groups: int = 1) -> Any:
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        return [convolution, nn.BatchNorm2d(outputs), nn.ReLU6()]

    layers, inputs = layer(3, 32, 3, 2), 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for outputs, depth, first_stride in stages:
        for number in range(depth):
            inner = inputs if outputs < inputs else 6 * inputs
            block = layer(inputs, inner) if inner > inputs else []
            block += layer(inner, inner, 3, 1 if number else first_stride, inner)
            block += layer(inner, outputs)[:-1]
            layers.append(residual(nn, *block) if number else nn.Sequential(*block))
            inputs = outputs

    class MobileNet(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.features = nn.Sequential(*layers, *layer(inputs, 1280))
            self.head = nn.Linear(1280, 1000)

        def forward(self, images: Any) -> Any:
            return self.head(library.mean(self.features(images), (2, 3)))

    return MobileNet()


NETWORKS = {"vit": vit, "mobilenet": mobilenet}
