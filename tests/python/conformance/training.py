"""Prints digests of the checkpoints after twenty steps of a small GPT and of the digits network.

All the data comes from frit's own generator, which is the same everywhere. The sums over the batch
are longer than a block, and so are the GPT's over its MLP.
"""

import hashlib
import tempfile
from pathlib import Path

import frit
from frit import nn, optim

STEPS = 20
VOCABULARY, LENGTH, WIDTH, HEADS = 30, 34, 24, 2


class Block(nn.Module):
    def __init__(self, inner):
        self.before_attention, self.joint = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        widening = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, inner), nn.GELU()
        self.mlp = nn.Sequential(*widening, nn.Linear(inner, WIDTH))

    def forward(self, x):
        joint = frit.reshape(self.joint(self.before_attention(x)), (*x.shape[:2], 3, HEADS, -1))
        heads = frit.unstack(frit.permute_dims(joint, (2, 0, 3, 1, 4)))
        attended = nn.scaled_dot_product_attention(*heads, dropout_p=0.1, is_causal=True)
        x = x + self.projection(frit.reshape(frit.moveaxis(attended, 1, 2), x.shape))
        return x + self.mlp(x)


class Gpt(nn.Module):
    def __init__(self):
        self.tokens, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(Block(260), Block(WIDTH), nn.LayerNorm(WIDTH))

    def forward(self, tokens):
        states = self.blocks(self.tokens(tokens) + self.places.weight)
        return nn.flatten(nn.linear(states, self.tokens.weight), 0, 1)


def digits_network():
    return nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1, bias=False), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.MaxPool2d(2), nn.Flatten(), nn.Dropout(0.3), nn.Linear(512, 10)),
    )


def train(model, inputs, targets):
    optimizer, losses = optim.AdamW(model.parameters(), lr=0.01), []
    for _ in range(STEPS):
        loss = nn.cross_entropy(model(inputs), targets)
        gradients = frit.backward(loss)
        nn.clip_grad_norm(gradients, model.parameters(), 1.0)
        optimizer.step(gradients)
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2, losses
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "checkpoint.safetensors")
        nn.save_checkpoint(path, model, optimizer)
        return hashlib.sha256(path.read_bytes()).hexdigest()


if __name__ == "__main__":
    frit.random.seed(1)
    text = frit.random.integers(0, VOCABULARY, (8, LENGTH + 1))
    print(train(Gpt(), text[:, :-1], frit.reshape(text[:, 1:], (-1,))))
    images, labels = frit.random.normal((12, 1, 8, 8)), frit.random.integers(0, 10, (12,))
    print(train(digits_network(), images, labels))
