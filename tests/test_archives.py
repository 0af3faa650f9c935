"""All that is packed in one file, at any depth, shares one limit of bytes, of files and of nesting."""

import io
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

import litewebnn as lw
from litewebnn import limits
from litewebnn.io.arrays import read_arrays
from litewebnn.tasks.parts import opened
from support.chat_files import litertlm
from support.shared import shared

LIMIT = 1 << 20
MOST = bytes(LIMIT * 3 // 4)


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_BYTES", LIMIT)


@pytest.fixture(scope="module")
def model():
    return shared("models/hello_world_f32.tflite").read_bytes()


def zipped(files, method=zipfile.ZIP_DEFLATED, after=b""):
    with zipfile.ZipFile(file := io.BytesIO(after), "a", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


def test_inner_bundles_share_the_limit_of_bytes(model):
    one = {"model": model, "a.task": zipped({"a": MOST})}
    assert opened(zipped(one)).files == {"a": MOST}
    with pytest.raises(lw.LimitError, match="unzipped bytes"):
        opened(zipped(one | {"b.task": zipped({"b": MOST})}))


def test_the_files_packed_into_a_bundles_models_share_it(model):
    packed = zipped({"zeros": MOST}, after=model)
    with pytest.warns(UserWarning, match="unzipped bytes"):
        parts = opened(zipped({"a": packed, "b": packed}))
    assert [list(each.files) for each in parts.models] == [["zeros"], []]


def test_a_litertlm_files_tokenizer_and_model_share_it(model):
    packed = zipped({"zeros": bytes(LIMIT - 1000)}, after=model)
    assert "zeros" in lw.load(packed).files
    with pytest.warns(UserWarning, match="unzipped bytes"):
        assert "zeros" not in lw.load(litertlm(packed)).files


def test_only_what_a_file_itself_stores_uncompressed_is_free(model):
    stored = zipped({"model": model, "weights": MOST * 2}, zipfile.ZIP_STORED)
    assert opened(stored).files == {"weights": MOST * 2}
    with pytest.raises(lw.LimitError, match="unzipped bytes"):
        opened(zipped({"inner.task": zipped({"model": model, "weights": MOST}, zipfile.ZIP_STORED)}))


def test_depth_and_count(model):
    data = model
    for _ in range(4):
        data = zipped({"inner": data})
    assert opened(data).models[0].file == model
    with pytest.raises(lw.LimitError, match="nesting of archives: 5"):
        opened(zipped({"inner": data}))
    many = zipped({str(i): b"" for i in range(600)})
    with pytest.raises(lw.LimitError, match="archived files: 1,203"):
        opened(zipped({"model": model, "a": many, "b": many}))


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_a_file_that_understates_its_size_is_not_unpacked(method):
    size = 16 * LIMIT
    data = zipped({"zeros": bytes(size)}, method).replace(struct.pack("<I", size), struct.pack("<I", 9))
    tracemalloc.start()
    try:
        with pytest.raises(lw.LiteRtError, match="damaged"):
            opened(data)
        assert tracemalloc.get_traced_memory()[1] < LIMIT
    finally:
        tracemalloc.stop()


def test_a_compressed_npz_file_has_the_limit_too():
    def saved(**arrays):
        np.savez_compressed(file := io.BytesIO(), **arrays)
        return file.getvalue()

    zeros = np.frombuffer(MOST, np.uint8)
    np.testing.assert_equal(read_arrays(saved(a=zeros)), {"a": zeros})
    with pytest.raises(lw.LimitError, match="unzipped bytes"):
        read_arrays(saved(a=zeros, b=zeros))
