"""ResNet-18 and ResNet-34, with the names that their published weights have."""

from typing import Any

import frit
from common import find_file, read_config
from frit import Tensor, nn

DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        stride = outputs // inputs
        self.conv1, self.bn1 = convolution(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = convolution(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)]
            )

    def forward(self, x: Tensor) -> Tensor:
        inner = frit.relu(self.bn1(self.conv1(x)))
        return frit.relu(self.bn2(self.conv2(inner)) + self.downsample(x))


def stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    return nn.Sequential(*(Block(outputs if i else inputs, outputs) for i in range(depth)))


class ResNet(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        if config["architecture"] not in DEPTHS:
            raise ValueError(f"this is a {config['architecture']}, not a {' or '.join(DEPTHS)}.")
        depths = DEPTHS[config["architecture"]]
        self.conv1, self.bn1 = convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.layer1 = stage(64, 64, depths[0])
        self.layer2 = stage(64, 128, depths[1])
        self.layer3 = stage(128, 256, depths[2])
        self.layer4 = stage(256, 512, depths[3])
        self.fc = nn.Linear(512, config["num_classes"])

    def forward(self, images: Tensor) -> Any:
        """The logits for images of shape (batch, 3, height, width)."""
        x = frit.max_pool2d(frit.relu(self.bn1(self.conv1(images))), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(frit.mean(x, axis=(2, 3)))


def load_resnet(name: str) -> ResNet:
    """A published model, frozen and ready for inference."""
    model: ResNet = read_config(name, ResNet)
    model.load_state_dict(frit.load(find_file(name, "model.safetensors")))
    return model.eval().requires_grad_(False)
