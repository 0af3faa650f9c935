"""timm's ResNet-18, written once for PyTorch and for `nn`: from the hub's weights to a small labelled file."""

import numpy as np
import safetensors.torch
import torch
from huggingface_hub import hf_hub_download

import litewebnn as lw
from litewebnn.cli.hub import RESNET
from litewebnn.optim import SGD
from support.oracle import ONE_FLOAT_OPERATOR, LiteRt, assert_close, photo

NAMES = ["chelsea", "coffee", "astronaut"]


def resnet18(nn):
    class Block(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            stride = outputs // inputs
            self.conv1, self.bn1 = (
                nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
                nn.BatchNorm2d(outputs),
            )
            self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
            shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            self.downsample = nn.Sequential(*shortcut if stride > 1 else [])

        def forward(self, x):
            return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()

    class ResNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
            self.maxpool, self.pool = nn.MaxPool2d(3, 2, 1), nn.AdaptiveAvgPool2d(1)
            self.layer1, self.layer2, self.layer3, self.layer4 = (
                nn.Sequential(Block(max(width // 2, 64), width), Block(width, width))
                for width in (64, 128, 256, 512)
            )
            self.fc = nn.Linear(512, 1000)

        def forward(self, x):
            x = self.maxpool(self.bn1(self.conv1(x)).relu())
            return self.fc(self.pool(self.layer4(self.layer3(self.layer2(self.layer1(x))))).flatten(1))

    return ResNet()


def prepared(x):
    """From nhwc pictures of 0 to 1, as MediaPipe can feed them."""
    return ((x - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).permute(0, 3, 1, 2)


async def test_from_the_hub_to_a_small_file(tmp_path, figure):
    path, ours, theirs = hf_hub_download(RESNET, "model.safetensors"), resnet18(lw.nn), resnet18(torch.nn)
    ours.load_state_dict(lw.load_safetensors(path))
    theirs.load_state_dict(safetensors.torch.load_file(path))
    coffee = prepared(lw.Tensor.from_array(photo("coffee", 224, 224) / np.float32(255))).numpy()
    with torch.no_grad(), lw.no_grad():
        logits = ours.eval()(coffee).numpy()
        assert_close([logits], [theirs.eval()(torch.tensor(coffee)).numpy()], ONE_FLOAT_OPERATOR)
    assert logits.argmax() == 967  # espresso

    lw.seed(0)
    photos = [photo(name, 96, 96)[0] for name in NAMES]

    def crops(count):
        classes, corners = np.arange(count) % 3, lw.rng().integers(32, size=(count, 2))
        return np.float32(
            [photos[i][y : y + 64, x : x + 64] for i, (y, x) in zip(classes, corners)]
        ) / 255, classes

    ours.fc = lw.nn.Linear(512, 3)
    ours.freeze().unfreeze("fc.*", "layer4.1.bn*").layer4.train()
    network, before = lw.nn.Sequential(prepared, ours), ours.state_dict()
    optimizer = SGD(network.parameters(), 0.02, momentum=0.5)
    async with lw.compile_step(lambda x, y: lw.nn.cross_entropy(network(x), y), optimizer) as step:
        for _ in range(8):
            await step(*crops(6))
    for name in "layer4.1.bn1.weight", "layer4.0.bn1.running_mean":
        assert (ours.state_dict()[name] != before[name]).any()

    x, classes = crops(9)
    saved = tmp_path / "tuned.tflite"
    lw.trace(network, x[:1]).save(saved, weights="int8", labels=NAMES, normalization=(0, 1), free_batch=True)
    litert, model = LiteRt(saved.read_bytes(), "xnnpack"), lw.load(saved)
    with lw.no_grad():
        (actual,), expected = litert.run([x]), network.eval()(x).numpy()
    distance = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    figure(
        f"ResNet-18 with int8 weights: {saved.stat().st_size:,} bytes, and logits {distance:.3f} from float32's"
    )
    assert saved.stat().st_size < 13e6 and distance < 0.1
    assert actual.argmax(1).tolist() == expected.argmax(1).tolist() == classes.tolist()
    assert (model.labels, model.normalization) == (tuple(NAMES), ((0,), (255,)))
