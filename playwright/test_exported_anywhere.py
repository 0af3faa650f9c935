"""An export gives the same answer wherever it runs: in a worker, from a bundler's build, and in Node.js."""

import asyncio
import gzip
import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import litewebnn as lw
from litewebnn.hosting.downloads import FACE_DETECTION
from litewebnn.hosting.server import Folder, serve
from support.exported_tasks import BITMAP, assert_same, encoded, loaded_task
from support.exports import loaded, opened
from support.hosts import esbuild_build, vite_build, vite_project, webpack_build
from support.programs import File, floats
from support.shared import ROOT
from support.tiny_files import counting_to_five

PHOTO = (ROOT / "web/common/astronaut.jpg").read_bytes()


def faces_file():
    (data,) = FACE_DETECTION.unpack(["face_detection_short_range.tflite"]).values()
    return data


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    lw.tasks.prepare(faces_file()).export(folder)
    return folder


@pytest.fixture(scope="module")
async def expected(browser_without_webnn, faces):
    async with loaded_task(browser_without_webnn, faces) as task:
        answer = await task.on_picture(PHOTO)
    assert [each["label"] for each in answer["found"]] == ["face"]
    return answer


@pytest.fixture(scope="module")
async def in_worker(browser_without_webnn, faces):
    """Its page can't run the kernels itself."""
    async with opened(browser_without_webnn, faces) as exported:
        await exported.page.evaluate("""async () => {
            WebAssembly.Memory = undefined;
            globalThis.loadTask = (await import("./a b/model.js")).loadTask;
            globalThis.task = await loadTask({ worker: true, threads: 2 });
        }""")
        await exported.page.evaluate(f"async (x) => {{ self.photo = await ({BITMAP})(x) }}", encoded(PHOTO))
        yield exported.page


async def test_a_worker_takes_every_kind_of_picture_as_it_is_at_the_call(in_worker, expected):
    script = """async () => {
        const { width, height } = photo, canvas = Object.assign(document.createElement("canvas"), { width, height });
        const context = canvas.getContext("2d", { willReadFrequently: true });
        context.drawImage(photo, 0, 0);
        const [image, frame] = [new Image(), new VideoFrame(photo, { timestamp: 0 })];
        image.src = canvas.toDataURL();
        await image.decode();
        const pictures = [photo, canvas, image, frame, context.getImageData(0, 0, width, height)];
        const answers = [...pictures.map((picture) => task.run(picture)), task.tracker().run(canvas, { time: 1 })];
        context.clearRect(0, 0, width, height);
        frame.close();
        return Promise.all(answers);
    }"""
    assert await in_worker.evaluate(script) == [expected] * 6
    facts = await in_worker.evaluate("[task.kind, task.backend, task.threads, task.spec.kind]")
    assert facts == ["detection", "wasm", 2, "detection"]


async def test_a_workers_errors_keep_their_types(in_worker):
    for call, start in (
        ("task.run(photo, { threshold: 2 })", "RangeError: threshold must be"),
        ("task.run('photo.jpg')", "TypeError: the task takes a picture"),
        ("task.run(new Image())", "RangeError: the picture has no pixels"),
        ("task.tracker().run(photo, { time: NaN })", "RangeError: time must be"),
        ("loadTask({ worker: true, threads: 0 })", "RangeError: threads must be"),
        ("loadTask({ worker: true, backend: 'webnn' })", "Error: the model can't run here"),
    ):
        assert (await in_worker.evaluate(f"{call}.catch((x) => x instanceof Error && `${{x}}`)")).startswith(
            start
        )


async def test_tasks_share_a_worker_which_ends_with_the_last(in_worker, expected):
    script = """async () => {
        const stop = new AbortController(), seen = [];
        const stopped = loadTask({ worker: true, signal: stop.signal, onProgress: () => stop.abort("enough") });
        const reason = await stopped.catch(String);
        const other = await loadTask({ worker: true, threads: 1, onProgress: (progress) => seen.push(progress) });
        const [accepted, closing, late] = [other.run(photo), other.close(), other.run(photo).catch(String)];
        await closing;
        return [reason, seen.at(-1), await accepted, await late, await task.run(photo)];
    }"""
    before = [*in_worker.workers]
    reason, last, *answers = await in_worker.evaluate(script)
    assert reason == "enough" and last["loaded"] == last["total"] > 200_000
    assert answers == [expected, "Error: the model is closed", expected]
    assert in_worker.workers == before
    await in_worker.evaluate("task.close()")
    async with asyncio.timeout(20):
        while in_worker.workers:
            await asyncio.sleep(0.05)


async def test_a_model_in_a_worker_runs_on_webnn_and_is_aborted_in_an_endless_loop(browser, tmp_path):
    b = lw.GraphBuilder()
    total = b.input("total", [2]) + b.input("x", [2])
    b.build({"next": total, "y": total * 2}).export(tmp_path, carry={"next": "total"})
    async with loaded(browser, tmp_path, worker=True, backend="webnn") as model:
        x = [np.float32([1, 2])]
        assert [y.tolist() for (y,) in await model.run(x, x)] == [[2, 4], [4, 8]]
        await model.page.evaluate("model.reset()")
        assert (await model.run(x))[0][0].tolist() == [2, 4] and await model.backend() == "webnn"

    lw.load(counting_to_five().bytes()).export(tmp_path)
    script = """async () => {
        const other = await (await import("./a b/model.js")).load({ worker: true });
        const endless = model.run([new Float32Array([-Infinity])]).catch(String);
        const count = async () => Object.values(await other.run([new Float32Array([0])]))[0].data[0];
        const meanwhile = await count();
        model.abort();
        return [meanwhile, await endless, await count()];
    }"""
    async with loaded(browser, tmp_path, worker=True) as model:
        assert await model.page.evaluate(script) == [5, "Error: the model is closed", 5]


async def test_a_model_in_a_worker_moves_to_python_for_another_shape(browser, tmp_path):
    file = File()
    lw.load(file.returns(file.call("ABS", file.dynamic(floats(3)))).bytes()).export(tmp_path)
    async with loaded(browser, tmp_path, worker=True) as model:
        assert (await model.run([np.float32([-1, 2])]))[0][0].tolist() == [1, 2]
        assert await model.page.evaluate("model.backend") == "python"


async def test_a_policy_that_forbids_the_worker_is_named(browser_without_webnn, faces):
    policy = """<meta http-equiv="Content-Security-Policy" content="worker-src 'self'">"""
    async with opened(browser_without_webnn, faces, policy) as exported:
        with pytest.raises(Exception, match="worker-src blob:"):
            await exported.load({"worker": True})


async def test_a_visitor_fetches_little_more_than_the_model_in_few_requests(browser_without_webnn, faces):
    async with loaded_task(browser_without_webnn, faces) as task:
        await task.on_picture(PHOTO)
    paths = [faces / url.partition("/a%20b/")[2] for url in task.requests if "/a%20b/" in url]
    assert (
        sum(len(gzip.compress(path.read_bytes())) for path in paths)
        <= 1.15 * len(gzip.compress(faces_file())) + 200_000
    )
    assert (
        len({*paths}) <= 7
    )  # two scripts, the kernels, and a plan and weights for the model and for its pipeline


APP = """
import { loadTask } from "./faces/model.js";

globalThis.answers = (async () => {
  const photo = await createImageBitmap(await (await fetch("/photo.jpg")).blob());
  return Promise.all([false, true].map(async (worker) => (await loadTask({ worker })).run(photo)));
})();
"""
BUILDS = {
    "Vite": vite_build,
    "webpack": webpack_build,
    "esbuild": esbuild_build,
    "esbuild, split": lambda project: esbuild_build(project, "--format=esm", "--splitting", "--minify"),
}


@pytest.mark.parametrize("bundler", BUILDS)
async def test_a_bundler_needs_no_configuration(browser_without_webnn, faces, expected, bundler, tmp_path):
    project = vite_project(tmp_path, {"main.js": APP})
    shutil.copytree(faces, project / "src/faces")
    page_of_main = b'<!doctype html><script type="module" src="main.js"></script>'
    with serve({"index.html": page_of_main, **Folder(BUILDS[bundler](project)), "photo.jpg": PHOTO}) as url:
        async with await browser_without_webnn.new_page() as page:
            await page.goto(url)
            assert await page.evaluate("answers") == [expected] * 2


def in_node(folder, script):
    """What a module prints as JSON. It must end by itself."""
    command = [shutil.which("node"), "--input-type=module", "--eval", script]
    return json.loads(subprocess.check_output(command, cwd=folder, timeout=120))


def test_node_gives_the_answer_of_a_browser(faces, expected, tmp_path):
    (tmp_path / "pixels").write_bytes((photo := Image.open(io.BytesIO(PHOTO))).tobytes())
    script = f"""
        import {{ readFileSync }} from "node:fs";
        import {{ loadTask }} from "{(faces / "model.js").as_uri()}";
        const pixels = {{ data: readFileSync("pixels"), width: {photo.width}, height: {photo.height} }};
        console.log(JSON.stringify(await (await loadTask()).run(pixels)));
    """
    assert_same(in_node(tmp_path, script), expected, {"score": 1e-3, "box": 0.1, "points": 0.1})


def test_node_reads_the_files_from_disk(tmp_path):
    lw.load(counting_to_five().bytes()).export(folder := tmp_path / "a b")
    script = """
        import { load } from "./model.js";
        const count = async (model) => Object.values(await model.run([new Float32Array([-3])]))[0].data[0];
        console.log(JSON.stringify(await load().then(count, String)));
    """
    assert in_node(folder, script) == 5
    for path in folder.rglob("*.wasm"):
        path.unlink()
    assert "no such file" in in_node(folder, script)
