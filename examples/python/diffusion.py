"""Trains a small diffusion U-Net on handwritten digits, and draws new ones."""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import frit
from common import UserError, positive, report, run
from frit import Tensor, nn, optim

DIGITS = Path(__file__).parents[1] / "data" / "digits.npy"
BATCH, WIDTH, SAMPLES, DENOISING_STEPS = 64, 24, 10, 40


class Block(nn.Module):
    """Two convolutions with a way round them. The context shifts what lies between."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.first, self.second = (
            nn.Sequential(
                nn.GroupNorm(4, width), nn.SiLU(), nn.Conv2d(width, outputs, 3, padding=1)
            )
            for width in (inputs, outputs)
        )
        self.shift = nn.Linear(4 * WIDTH, outputs)
        self.skip = nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity()

    def forward(self, x: Tensor, context: Tensor) -> Any:
        return self.skip(x) + self.second(self.first(x) + self.shift(context)[..., None, None])


class UNet(nn.Module):
    """From a noisy image, its time from 0 to 1 and its digit, to the velocity of `mixed`."""

    def __init__(self) -> None:
        self.time = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.SiLU(), nn.Linear(4 * WIDTH, 4 * WIDTH)
        )
        self.digit = nn.Embedding(10, 4 * WIDTH)
        self.enter, self.fine = nn.Conv2d(1, WIDTH, 3, padding=1), Block(WIDTH, WIDTH)
        self.down, self.coarse = nn.AvgPool2d(2), Block(WIDTH, 2 * WIDTH)
        self.up, self.joint = nn.Upsample(scale_factor=2, mode="bilinear"), Block(3 * WIDTH, WIDTH)
        self.leave = nn.Sequential(
            nn.GroupNorm(4, WIDTH), nn.SiLU(), nn.Conv2d(WIDTH, 1, 3, padding=1)
        )

    def forward(self, images: Tensor, times: Tensor, digits: Tensor) -> Any:
        angles = times[:, None] * 100 ** frit.linspace(0, 1, WIDTH // 2)
        waves = frit.concat([frit.sin(angles), frit.cos(angles)], 1)
        context = frit.silu(self.time(waves) + self.digit(digits))
        fine = self.fine(self.enter(images), context)
        coarse = self.coarse(self.down(fine), context)
        return self.leave(self.joint(frit.concat([fine, self.up(coarse)], 1), context))


def mixed(first: Tensor, second: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
    """The point that far along a quarter circle from the one to the other, and its velocity."""
    angles = times.reshape(-1, 1, 1, 1) * (frit.pi / 2)
    cos, sin = frit.cos(angles), frit.sin(angles)
    return cos * first + sin * second, cos * second - sin * first


def train(steps: int) -> nn.Module:
    """Gives the average of the weights, whose samples are cleaner."""
    data = frit.load(DIGITS)
    images, digits = data[:, :64].reshape(-1, 1, 8, 8) / 8 - 1, data[:, 64].astype(frit.int64)
    model, batches = UNet(), nn.Batches([images, digits], BATCH, drop_last=True)
    optimizer = optim.AdamW(model.parameters(), optim.one_cycle(0.004, steps, pct_start=0.1))
    average = optim.AveragedModel(model, decay=max(1 - 20 / steps, 0))
    start, recent = time.monotonic(), []
    while optimizer.steps < steps:
        for clean, labels in batches:
            times = frit.random.uniform(BATCH)
            noisy, velocity = mixed(clean, frit.random.normal(clean.shape), times)
            loss = nn.mse_loss(model(noisy, times, labels), velocity)
            optimizer.step(frit.backward(loss))
            average.update_parameters(model)
            recent.append(loss.item())
            if optimizer.steps % 200 == 0 or optimizer.steps == steps:
                seconds = time.monotonic() - start
                report(f"step {optimizer.steps}: loss {np.mean(recent):.4f}, {seconds:.0f} s")
                recent.clear()
            if optimizer.steps == steps:
                break
    return average.eval()


@frit.no_grad()
def sample(model: nn.Module, digits: Tensor) -> Tensor:
    """DDIM: each step follows the predicted velocity a little way back along the circle."""
    images = frit.random.normal((len(digits), 1, 8, 8))
    for step in range(DENOISING_STEPS, 0, -1):
        velocity = model(images, frit.full(len(digits), step / DENOISING_STEPS), digits)
        images = mixed(images, velocity, frit.asarray(-1 / DENOISING_STEPS))[0]
    return frit.clip((images + 1) / 2, 0, 1)


def write_picture(images: Tensor, path: Path) -> None:
    """A row for each digit, in black on white."""
    cells = nn.functional.pad(images, (1, 1, 1, 1)).reshape(10, SAMPLES, 10, 10)
    sheet = nn.interpolate(cells.swapaxes(1, 2).reshape(1, 1, 100, -1), scale_factor=6)[0, 0]
    Image.fromarray(np.asarray(frit.round(255 * (1 - sheet)).astype(frit.uint8))).save(path)


def main(arguments: argparse.Namespace) -> int:
    path: Path = arguments.out
    if Image.registered_extensions().get(path.suffix.lower()) not in Image.SAVE:
        raise UserError(f"cannot write '{path}': its ending names no format of images. Use .png.")
    if not path.parent.is_dir():
        raise UserError(f"cannot write '{path}': its folder does not exist.")
    frit.random.seed(arguments.seed)
    write_picture(sample(train(arguments.steps), frit.repeat(frit.arange(10), SAMPLES)), path)
    print(f"wrote {path}")
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="digits.png", help="the picture (%(default)s)")
    parser.add_argument("--steps", type=positive, default=1500, help="of training (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of all draws (%(default)s)")
    parser.add_argument("--device", help="where to compute: cpu, cuda, cuda:1, opencl or metal")
    run(parser, main)
