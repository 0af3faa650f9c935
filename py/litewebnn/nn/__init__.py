"""Layers to build networks of, and losses to train them by, with PyTorch's names, defaults and weights."""

from litewebnn.autograd.buffer import Buffer
from litewebnn.autograd.tensor import Parameter
from litewebnn.nn.activations import (
    ELU,
    GELU,
    Hardsigmoid,
    Hardswish,
    LeakyReLU,
    LogSoftmax,
    Mish,
    PReLU,
    ReLU,
    ReLU6,
    Sigmoid,
    SiLU,
    Softmax,
    Softplus,
    Tanh,
)
from litewebnn.nn.attention import MultiheadAttention
from litewebnn.nn.containers import ModuleList, Sequential
from litewebnn.nn.convolutions import Conv1d, Conv2d, ConvTranspose2d
from litewebnn.nn.layers import Dropout, Embedding, Flatten, Identity, Linear
from litewebnn.nn.losses import binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss
from litewebnn.nn.module import Module
from litewebnn.nn.norms import BatchNorm1d, BatchNorm2d, GroupNorm, LayerNorm, RMSNorm
from litewebnn.nn.pools import (
    AdaptiveAvgPool1d,
    AdaptiveAvgPool2d,
    AdaptiveMaxPool1d,
    AdaptiveMaxPool2d,
    AvgPool1d,
    AvgPool2d,
    MaxPool1d,
    MaxPool2d,
)
from litewebnn.nn.pretrained import Pretrained
from litewebnn.nn.recurrent import GRU, LSTM
from litewebnn.nn.transformer import GPT, CausalSelfAttention, TransformerBlock

__all__ = [
    "ELU",
    "GELU",
    "GPT",
    "GRU",
    "LSTM",
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AvgPool1d",
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Buffer",
    "CausalSelfAttention",
    "Conv1d",
    "Conv2d",
    "ConvTranspose2d",
    "Dropout",
    "Embedding",
    "Flatten",
    "GroupNorm",
    "Hardsigmoid",
    "Hardswish",
    "Identity",
    "LayerNorm",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "MaxPool1d",
    "MaxPool2d",
    "Mish",
    "Module",
    "ModuleList",
    "MultiheadAttention",
    "PReLU",
    "Parameter",
    "Pretrained",
    "RMSNorm",
    "ReLU",
    "ReLU6",
    "Sequential",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softplus",
    "Tanh",
    "TransformerBlock",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "l1_loss",
    "mse_loss",
]
