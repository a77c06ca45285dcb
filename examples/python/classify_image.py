"""Says what images show."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

import frit
from common import UserError, make_parser, read_config, report, run
from resnet import load_resnet

# timm's files lack the names of ImageNet's classes, which this model's configuration has.
IMAGENET_NAMES = "microsoft/resnet-50"


def as_rgb(image: Image.Image) -> Image.Image:
    """As a viewer shows it: upright, with 8 bits a channel, and on white where it is clear."""
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


class Preparation:
    """Scales, crops and standardises an image as the model's training did."""

    def __init__(self, config: dict[str, Any]) -> None:
        settings = config["pretrained_cfg"]
        self.side = settings["input_size"][-1]
        self.shorter = int(self.side / settings["crop_pct"])
        self.filter = Image.Resampling[settings["interpolation"].upper()]
        self.mean, self.deviation = frit.asarray(settings["mean"]), frit.asarray(settings["std"])

    def __call__(self, path: Path) -> frit.Tensor:
        with Image.open(path) as stored:
            image = as_rgb(stored)
        width, height = (self.shorter * length // min(image.size) for length in image.size)
        left, top = round((width - self.side) / 2), round((height - self.side) / 2)
        # Only the middle is scaled: all of a long thin image could fill the memory.
        across, down = image.width / width, image.height / height
        middle = left * across, top * down, (left + self.side) * across, (top + self.side) * down
        pixels = frit.asarray(np.asarray(image.resize((self.side, self.side), self.filter, middle)))
        return frit.moveaxis((pixels / 255 - self.mean) / self.deviation, 2, 0)


def class_names(model: str, count: int) -> list[str]:
    own: list[str] | None = read_config(model, lambda config: config.get("label_names"))
    if own is not None and len(own) == count:
        return own
    if count == 1000:
        try:
            names = read_config(IMAGENET_NAMES, lambda config: config["id2label"])
            return [names[str(number)] for number in range(count)]
        except UserError as error:
            report(f"Classes are shown by number: {error}")
    return [f"class {number}" for number in range(count)]


def main(arguments: argparse.Namespace) -> int:
    model = load_resnet(arguments.model)
    prepare = read_config(arguments.model, Preparation)
    names = class_names(arguments.model, model.fc.out_features)
    status = 0
    for path in arguments.images:
        try:
            image = prepare(path)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            report(f"'{path}' cannot be read as an image: {error}")
            status = 1
            continue
        shares, classes = frit.topk(
            frit.softmax(model(image[None])[0]), min(arguments.top, len(names))
        )
        print(path)
        for share, number in zip(shares.tolist(), classes.tolist(), strict=True):
            print(f"  {share:6.1%}  {names[number]}", flush=True)
    return status


if __name__ == "__main__":
    parser = make_parser(__doc__, "timm/resnet18.a1_in1k")
    parser.add_argument("images", nargs="+", type=Path, help="JPEG, PNG or other image files")
    run(parser, main)
