"""The networks whose training steps are timed, written once for frit and PyTorch."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import networks
from networks import Library

VOCABULARY = 10_000


def language_model(library: Library) -> Any:
    """Zaremba et al.'s medium LSTM, without its dropout."""
    nn, width = library.nn, 650

    class LanguageModel(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.layers = nn.Embedding(VOCABULARY, width), nn.LSTM(width, width, 2)
            self.head = nn.Linear(width, VOCABULARY)

        def forward(self, tokens: Any) -> Any:
            return self.head(library.reshape(self.layers(self.tokens(tokens))[0], (-1, width)))

    return LanguageModel()


def unet(library: Library) -> Any:
    """Ronneberger et al.'s, at a quarter of its width, with batch norm and bilinear upsampling."""
    nn, widths = library.nn, (16, 32, 64, 128)

    def twice(inputs: int, outputs: int) -> Any:
        def once(width: int) -> list[Any]:
            return [
                nn.Conv2d(width, outputs, 3, 1, 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            ]

        return nn.Sequential(*once(inputs), *once(outputs))

    class UNet(nn.Module):  # type: ignore[misc,name-defined]
        def __init__(self) -> None:
            super().__init__()
            self.down = nn.ModuleList(map(twice, (3, *widths), widths))
            self.bottom = twice(widths[-1], widths[-1])
            outputs = (*widths[-2::-1], widths[0])
            self.up = nn.ModuleList(map(twice, [2 * each for each in widths[::-1]], outputs))
            self.pool, self.grow = nn.MaxPool2d(2), nn.Upsample(scale_factor=2, mode="bilinear")
            self.head = nn.Conv2d(widths[0], 4, 1)

        def forward(self, x: Any) -> Any:
            skipped = []
            for block in self.down:
                skipped.append(block(x))
                x = self.pool(skipped[-1])
            x = self.bottom(x)
            for block in self.up:
                x = block(library.concat([skipped.pop(), self.grow(x)], 1))
            return self.head(x)

    return UNet()


class Task(NamedTuple):
    make: Callable[[Library], Any]
    # Of the inputs, which are tokens if there are two axes, and of the labels.
    inputs: tuple[int, ...]
    labels: tuple[int, ...]
    classes: int

    def data(self) -> tuple[NDArray[Any], NDArray[np.int64]]:
        generator = np.random.default_rng(0)
        labels = generator.integers(self.classes, size=self.labels)
        if len(self.inputs) == 2:
            return generator.integers(self.classes, size=self.inputs), labels
        return generator.standard_normal(self.inputs, np.float32), labels


TASKS = {
    "lstm": Task(language_model, (35, 20), (700,), VOCABULARY),
    "unet": Task(unet, (8, 3, 128, 128), (8, 128, 128), 4),
    "mobilenet": Task(networks.mobilenet, (8, 3, 224, 224), (8,), 1000),
    "vit": Task(networks.vit, (8, 3, 224, 224), (8,), 1000),
}
