"""`lw.load_safetensors` reads what the `safetensors` package writes, and refuses what that refuses."""

import json

import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch

import litewebnn as lw

NATIVE = "bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 float32 float64 complex64".split()
WIDENED = "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu".split()
CODES = torch.arange(1 << 16).to(torch.uint16)


def packed(header, body=b"", lead=b""):
    text = lead + json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def entry(dtype="U8", shape=(2,), span=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": span}


def test_every_value_of_every_type(tmp_path):
    tensors = {name: CODES.clone().view(getattr(torch, name)).reshape(4, -1) for name in NATIVE + WIDENED}
    tensors |= {"bool": CODES == 3, "a scalar": torch.tensor(7), "空": torch.ones(2, 0, dtype=torch.bfloat16)}
    safetensors.torch.save_file(tensors, tmp_path / "all.safetensors", {"format": "pt"})
    arrays = lw.load_safetensors(tmp_path / "all.safetensors")
    assert arrays.keys() == tensors.keys()
    for name, tensor in tensors.items():
        expected = tensor.float() if str(tensor.dtype).removeprefix("torch.") in WIDENED else tensor
        np.testing.assert_array_equal(arrays[name], expected.numpy(), name, strict=True)
        assert arrays[name].flags.writeable and arrays[name].flags.aligned


def test_floats_of_four_bits():
    pairs = torch.tensor([0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE], dtype=torch.uint8)
    arrays = lw.load_safetensors(safetensors.torch.save({"x": pairs.view(torch.float4_e2m1fn_x2)}))
    expected = np.arange(16, dtype=np.uint8).view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    np.testing.assert_array_equal(arrays["x"], expected, strict=True)


@pytest.mark.parametrize(
    "data",
    [
        packed({}),
        packed({"__metadata__": None, "a": entry()}, b"12", lead=b" \n"),
        packed({"b": entry("I16", [1], [1, 3]), "a": entry("I8", [], [0, 1])}, b"123"),
    ],
)
def test_odd_files(data):
    expected = {name: x.numpy() for name, x in safetensors.torch.load(data).items()}
    np.testing.assert_equal(lw.load_safetensors(data), expected)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"PK\x03\x04 a checkpoint of torch.save", "not a safetensors file"),
        (packed({"a": entry()}, b"1"), "cut short"),
        (packed({"a": entry()}, b"123"), "don't fill"),
        (packed({"a": entry(), "b": entry()}, b"12"), "don't fill"),
        (packed({"a": entry(shape=[-1, -2])}, b"12"), "'a' don't fit its shape"),
        (packed({"a": entry(shape=[10**12])}, b"12"), "'a' don't fit its shape"),
        (packed({"a": entry("F128")}, b"12"), "'a' has the data type 'F128'"),
    ],
)
def test_damaged_files(data, words):
    with pytest.raises(safetensors.SafetensorError):
        safetensors.deserialize(data)
    with pytest.raises(lw.FileError, match=words):
        lw.load_safetensors(data)
