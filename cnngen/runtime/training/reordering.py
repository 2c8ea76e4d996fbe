"""Puts max pools before their ReLUs. Outputs, gradients and keys stay the same, and a ReLU has less to do."""

from torch import nn


def pool_before_relu(layers: nn.Sequential) -> None:
    for index in range(len(layers) - 1):
        if isinstance(layers[index], nn.ReLU) and isinstance(layers[index + 1], nn.MaxPool2d):
            layers[index], layers[index + 1] = layers[index + 1], layers[index]
