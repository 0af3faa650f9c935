"""The commands as far as they go without a browser."""

import io
import json
import os
import shutil
import urllib.error
import urllib.request
import zipfile

import numpy as np
import pytest
from PIL import Image

from litewebnn.cli import main
from litewebnn.hosting import SetupError, chromium, downloads, wheel
from litewebnn.hosting.server import serve
from support.shared import shared
from support.tiny_files import TinyFile, counting_to_five, one_operator

X = np.array([[-1, 2, 3]], np.float32)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "relu.tflite").write_bytes(one_operator("RELU", X).bytes())
    np.save("x.npy", X)

    def run(line):
        status = main(line.split())
        return status, *capsys.readouterr()

    return run


def test_run(command):
    status, out, _ = command("run relu.tflite --local x.npy --backend numpy --out y.npz")
    assert (status, out.splitlines()[:2]) == (0, ["'t1': float32[1, 3]", "  [0. 2. 3.]"])
    assert np.load("y.npz")["t1"].tolist() == [[0, 2, 3]]


def test_an_interrupted_out_leaves_the_old_file(command, tmp_path, monkeypatch):
    def fail(*args, **options):
        raise OSError("the disk is full")

    (tmp_path / "y.npz").write_bytes(b"old")
    for owner, name in (os, "fsync"), (np, "save"):
        monkeypatch.setattr(owner, name, fail)
        assert command("run relu.tflite x.npy --local --out y.npz")[0] == 1
        assert [path.read_bytes() for path in tmp_path.glob("y.*")] == [b"old"]


@pytest.mark.skipif(os.name == "nt", reason="needs links and named pipes")
def test_out_goes_through_a_link_or_a_pipe(command, tmp_path):
    (tmp_path / "link.npz").symlink_to("y.npz")
    os.mkfifo("pipe.npz")
    with os.fdopen(os.open("pipe.npz", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        for name in "link", "pipe":
            command(f"run relu.tflite x.npy --local --out {name}.npz")
        for file in "y.npz", io.BytesIO(pipe.read()):
            assert np.load(file)["t1"].tolist() == [[0, 2, 3]]


@pytest.mark.parametrize("name", ["run", "bench"])
def test_a_made_up_input_that_a_model_refuses_is_named(command, tmp_path, name):
    shutil.copy(shared("field/models/speech_commands_wav.tflite"), "speech.tflite")
    status, _, err = command(f"{name} speech.tflite --local")
    assert status == 1 and "not 0. The values of 'decoded_sample_data:1' were made up: give" in err

    file = TinyFile()
    divisor = file.input(np.ones(2, np.int32), name="by")
    file.returns(*file.operator("DIV", [file.constant(6, "int32"), divisor], [file.tensor("int32")]))
    (tmp_path / "div.tflite").write_bytes(file.bytes())
    assert "The values of 'by' were made up" in command(f"{name} div.tflite --local")[2]
    np.save("by.npy", np.int32([1, 0]))
    status, _, err = command(f"{name} div.tflite by.npy --local")
    assert status == 1 and "made up" not in err


def test_a_list_of_backends(command, capsys):
    _, out, _ = command("run relu.tflite x.npy --local --json --backend webnn,numpy")
    assert "needs a browser" in json.loads(out)["report"]["fallbacks"][0]["reason"]
    _, out, _ = command("bench relu.tflite --local --json --runs 1 --backend webnn,numpy --backend numpy")
    assert [*json.loads(out)] == ["webnn,numpy", "numpy"]
    with pytest.raises(SystemExit):
        command("run relu.tflite --backend webnn,auto")
    assert "must have some of ['webnn', 'webgpu', 'numpy']" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["t0", "arr_0"])
def test_run_on_an_npz_prints_strict_json(command, name):
    np.savez("x.npz", **{name: np.array([[np.nan, np.inf, 1]], np.float32)})
    _, out, _ = command("run relu.tflite x.npz --local --json")
    assert json.loads(out)["outputs"] == {
        "t1": {"dtype": "float32", "shape": [1, 3], "data": [["NaN", "Infinity", 1]]}
    }


@pytest.mark.parametrize("shape", [(1, 4, 6, 3), (1, 3, 4, 6), (1, 4, 6, 1), (1, 4, 6), (4, 6, 3)])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "I;16", "turned"])
def test_a_picture_is_fitted_to_the_input(command, tmp_path, shape, mode):
    (tmp_path / "same.tflite").write_bytes(one_operator("RELU", np.zeros(shape, np.float32)).bytes())
    pixels = np.zeros((40, 90), np.uint8)
    pixels[:, 45:] = 255
    if mode == "turned":
        (exif := Image.Exif())[0x0112] = 6
        Image.fromarray(np.rot90(pixels)).save("picture.png", exif=exif)
    else:
        (
            Image.fromarray(pixels * np.uint16(257))
            if mode == "I;16"
            else Image.fromarray(pixels).convert(mode)
        ).save("picture.png")
    command("run same.tflite picture.png --local --range 1 3 --out y.npz")
    columns = np.moveaxis(np.load("y.npz")["t1"], shape.index(6), 0)
    assert (columns[:2] == 1).all() and (columns[4:] == 3).all()


def test_bench(command):
    _, out, _ = command("bench relu.tflite --local --runs 7 --json")
    (result,) = json.loads(out).values()
    assert result["runs"] == 7
    assert 0 < result["median_ms"] <= result["p95_ms"]


def test_bench_with_a_profile(command):
    _, out, _ = command("bench relu.tflite --local --runs 2 --profile")
    assert "numpy  relu 'RELU t1' of float32[1, 3]" in out


def test_inspect(command, tmp_path):
    file = TinyFile()
    x = file.input(np.ones(2, np.int64), name="\x1b[2Jx")
    file.returns(
        *file.operator("DIV", [x, file.constant(2, "int64")], [file.tensor("int64", name="\x1b[2Jy")])
    )
    (tmp_path / "div.tflite").write_bytes(file.bytes())
    status, out, _ = command("inspect div.tflite")
    assert status == 0
    assert "1  DIV" in out and r"'\x1b[2Jx': int64[2]" in out and "div takes no int64" in out
    assert "\x1b" not in out


def test_inspect_and_bench_take_a_signature(command):
    shutil.copy(shared("format/multi_signatures.tflite"), "two.tflite")
    shutil.copy(shared("field/models/tiny_llm_int8.tflite"), "llm.tflite")
    _, out, _ = command("inspect two.tflite --signature sub --graph")
    assert "1  SUB" in out and "= sub(" in out and "add" not in out.lower()
    assert "'SUB " in command("bench two.tflite --local --runs 1 --profile --signature sub")[1]
    _, out, _ = command("inspect llm.tflite --signature decode --graph")
    assert "'logits': float32[1, 1, 256]" in out and "float32[1, 1, 256] = " in out
    assert "signature 'prefill_8'" not in out
    assert command("bench llm.tflite --local --runs 1 --signature decode")[0] == 0


def test_inspect_tells_of_loops_and_of_what_only_a_run_can_tell(command, tmp_path):
    (tmp_path / "loop.tflite").write_bytes(counting_to_five().bytes())
    _, out, _ = command("inspect loop.tflite")
    assert ", 0 nodes would run on WebNN" in out and "too small to pay for a dispatch" in out
    assert "as far as the file tells" not in out
    shutil.copy(shared("format/tf_if.tflite"), "if.tflite")
    assert "as far as the file tells" in command("inspect if.tflite")[1]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run absent.tflite", "can't read absent.tflite: No such file"),
        ("inspect x.npy", "x.npy: this is not a .tflite model"),
        ("inspect relu.tflite --signature main", "the model has no signature 'main'"),
        ("compare relu.tflite --signature main", "the model has no signature 'main'"),
        ("bench x.npy", "x.npy: this is not a .tflite model"),
        ("run relu.tflite absent.png", "can't read absent.png"),
        ("run relu.tflite flat.npy", "must have the shape [1, 3], not [3]: add a batch axis"),
        ("run relu.tflite double.npy", "must be float32, not float64"),
        ("run relu.tflite named.npz", "no input 'image'; its inputs are ['t0']"),
        ("run relu.tflite x.npy x.npy", "no input is left"),
        ("run relu.tflite short.npy", "short.npy: this is not a whole NumPy file"),
        ("run relu.tflite relu.tflite", "doesn't have the shape of a picture"),
        ("run relu.tflite x.npy --local --backend webnn", "WebNN needs a browser"),
        ("run relu.tflite x.npy --local --out nowhere/y.npz", "nowhere/y.npz"),
        ("run relu.tflite x.npy --local --out ./relu.tflite", "--out would overwrite relu.tflite"),
        ("run relu.tflite x.npy --labels wide.txt", "wide.txt: the labels are not UTF-8"),
        ("run grey.tflite deep.tif", "deep.tif: its pixels are numbers with no set white"),
        ("run relu.tflite x.npy", "LITEWEBNN_BROWSER names no-such-browser"),
        ("exec absent.py", "can't read absent.py"),
        ("exec --mount nowhere x.npy", "can't mount nowhere"),
        ("site public", "npm is needed once, to fetch pyodide, but it is not on PATH"),
    ],
)
def test_a_mistake_gets_one_message(command, tmp_path, monkeypatch, line, message):
    for name, value in {
        "LITEWEBNN_BROWSER": "no-such-browser",
        "PATH": "",
        "LITEWEBNN_CACHE": "cache",
    }.items():
        monkeypatch.setenv(name, value)
    np.save("flat.npy", X[0])
    np.save("double.npy", X.astype(float))
    np.savez("named.npz", image=X)
    (tmp_path / "wide.txt").write_text("a\nb\nc", "utf-16")
    (tmp_path / "grey.tflite").write_bytes(one_operator("RELU", np.ones((2, 2), np.float32)).bytes())
    Image.fromarray(np.ones((2, 2), np.int32)).save("deep.tif")
    (tmp_path / "short.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:-2])
    status, out, err = command(line)
    assert (status, out, len(err.splitlines())) == (1, "", 1)
    assert err.startswith("litewebnn: error: ") and message in err


def test_no_browser_anywhere(command, monkeypatch):
    monkeypatch.setattr(chromium, "installed", list)
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", "nowhere")
    status, _, err = command("run relu.tflite x.npy")
    assert status == 1
    assert err.startswith("litewebnn: error: no browser was found: install Chrome")


def test_site_leaves_other_files_alone(command, tmp_path):
    (tmp_path / "public").mkdir()
    (page := tmp_path / "public/index.html").write_text("mine")
    assert command("site public")[0] == command("site public")[0] == 0
    assert (
        "litewebnn/browser/bridge.cjs" in zipfile.ZipFile(tmp_path / "public/pyodide" / wheel.NAME).namelist()
    )

    status, _, err = command("site public --demo")
    assert status == 1 and "index.html is in the way" in err
    (edited := tmp_path / "public/webnn_bridge/client.js").write_text("edited")
    assert command("site public")[0] == 1
    assert (page.read_text(), edited.read_text()) == ("mine", "edited")


def test_site_is_byte_compiled_or_says_that_it_will_be_slower(command, tmp_path, monkeypatch):
    def modules(folder):
        return zipfile.ZipFile(tmp_path / folder / "pyodide" / wheel.NAME).namelist()

    command("site quick")
    assert "litewebnn/__init__.pyc" in modules("quick")
    unneeded = shutil.ignore_patterns("bytecode", "*chromium*", "mediapipe*", "converter", "node-*", "demo-*")
    shutil.copytree(downloads.cache(), "cache", ignore=unneeded)
    monkeypatch.setenv("LITEWEBNN_CACHE", "cache")
    monkeypatch.setenv("PATH", "")
    status, _, err = command("site slow")
    assert status == 0 and "pages will start slower" in err
    assert "litewebnn/__init__.py" in modules("slow")


def test_downloads_are_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("LITEWEBNN_CACHE", str(tmp_path))
    pin = downloads.FLATBUFFERS
    with pytest.raises(SetupError, match="its hash is not the pinned one"):
        pin._replace(integrity=downloads.NUMPY.integrity).path()
    assert not list(tmp_path.iterdir())
    (tmp_path / pin.file).write_bytes(b"half a download")
    assert zipfile.is_zipfile(pin.path())


def test_the_server_has_only_its_own_files():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with serve({"a b.js": b"1"}, prefix="/site/") as url:
        with opener.open(url + "a%20b.js") as response:
            assert (response.read(), response.headers["Content-Type"]) == (b"1", "text/javascript")
        for path in "../a%20b.js", "../../pyproject.toml", "":
            with pytest.raises(urllib.error.HTTPError, match="404"):
                opener.open(url + path)


def test_vulkan_joins_the_features_that_a_headless_browser_gets(monkeypatch):
    monkeypatch.delenv("LITEWEBNN_VULKAN", raising=False)
    assert chromium.headless_flags(chromium.WEBNN_FLAGS) == [*chromium.WEBNN_FLAGS]
    monkeypatch.setenv("LITEWEBNN_VULKAN", "1")
    *others, last = chromium.headless_flags(chromium.WEBNN_FLAGS)
    assert last == "--enable-features=WebMachineLearningNeuralNetwork,Vulkan" and "--enable-gpu" in others
