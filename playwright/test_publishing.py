"""Python and exports start from a Vite project and from another origin."""

import shutil

import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting.server import serve
from support.docs import examples
from support.hosts import CORS, nginx, vite_build, vite_dev, vite_project
from support.programs import File, floats
from support.tiny_files import counting_to_five

APP = """
import js, litewebnn as lw

async def count():
    (y,) = (await (await lw.load("model.tflite").compile()).run([0])).values()
    return [y.item(), js.crossOriginIsolated]
"""
WAYS = """
import { start } from "./documented.js";
import { startPython } from "./python/webnn_bridge/python.js";

const script = new URL("./app.py", import.meta.url);
const files = { "model.tflite": new URL("./model.tflite", import.meta.url) };

export async function worker() {
  const python = await start();
  return python.call("count").finally(() => python.close());
}

export async function page() {
  const python = await startPython({ files });
  await python.runPythonAsync(await (await fetch(script)).text());
  return (await python.globals.get("count")()).toJs();
}
"""
MAIN = """
import { page, worker } from "./ways.js";

const nested = () => new Promise((resolve, onerror) => {
  const outer = new Worker(new URL("./outer.js", import.meta.url), { type: "module" });
  Object.assign(outer, { onmessage: ({ data }) => resolve(data), onerror });
});
globalThis.ways = { page, worker, nested };
"""
OUTER = 'import { worker } from "./ways.js"; worker().catch(String).then((result) => postMessage(result));'


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runtime")
    assert main(["site", str(folder)]) == 0
    return folder


def sources(runtime):
    (documented,) = examples("pages.md", "js")
    scripts = {
        "main.js": MAIN,
        "outer.js": OUTER,
        "ways.js": WAYS,
        "documented.js": documented.replace("const python = await", "export const start = () =>"),
    }
    scripts = {name: text.replace("./python", runtime) for name, text in scripts.items()}
    return scripts | {"app.py": APP, "model.tflite": counting_to_five().bytes()}


async def check(browser, url, ways, isolated=False):
    async with await browser.new_page() as page:
        await page.goto(url)
        await page.wait_for_function("globalThis.ways")
        for way in ways:
            assert await page.evaluate(f"ways.{way}()") == [5, isolated], way


async def check_from_elsewhere(browser, folder, script, ways):
    """Our server has only the page, which is isolated."""
    with nginx(folder, more=CORS) as elsewhere:
        html = f'<!doctype html><script type="module" src="{elsewhere}{script}"></script>'
        with serve({"index.html": html.encode()}) as url:
            await check(browser, url, ways, isolated=True)


async def test_vite_with_the_folder_in_src(browser, runtime, tmp_path):
    project = vite_project(tmp_path, sources("./python"))
    shutil.copytree(runtime, project / "src/python")
    with vite_dev(project) as url:
        await check(browser, url, ["worker", "page"])
    with nginx(vite_build(project)) as url:
        await check(browser, url, ["nested", "page"])


async def test_vite_with_the_folder_as_a_package(browser, runtime, tmp_path):
    project = vite_project(tmp_path, sources("litewebnn-runtime"), [runtime])
    with vite_dev(project) as url:
        await check(browser, url, ["nested"])
    built = vite_build(project, "--base=./")
    (script,) = built.glob("assets/index-*.js")
    await check_from_elsewhere(browser, built, f"assets/{script.name}", ["worker"])


async def test_another_origin(browser, runtime, tmp_path):
    project = vite_project(tmp_path, sources("./python"))
    shutil.copytree(runtime, project / "src/python")
    await check_from_elsewhere(browser, project, "src/main.js", ["worker"])


EXPORTS = """
import { load } from "MODEL";

export async function run(size) {
  const model = await load({ backend: "wasm" });
  const [y] = Object.values(await model.run([{ data: new Float32Array(size).fill(-2), shape: [size] }]));
  await model.close();
  return [y.data[0], y.shape, model.backend];
}
"""
EXPORTS_MAIN = """
import { run } from "./run.js";

const inWorker = (size) => new Promise((resolve, onerror) => {
  const outer = new Worker(new URL("./outer.js", import.meta.url), { type: "module" });
  Object.assign(outer, { onmessage: ({ data }) => resolve(data), onerror }).postMessage(size);
});
globalThis.ways = { run, inWorker };
"""
EXPORTS_OUTER = (
    'import { run } from "./run.js"; onmessage = ({ data }) => run(data).catch(String).then(postMessage);'
)


def export_project(tmp_path, specifier, has_python, **options):
    file = File()
    x = file.dynamic(floats(3)) if has_python else file.input(floats(3))
    lw.load(file.returns(file.call("ABS", x)).bytes()).export(tmp_path / "sizes")
    scripts = {
        "main.js": EXPORTS_MAIN,
        "outer.js": EXPORTS_OUTER,
        "run.js": EXPORTS.replace("MODEL", specifier),
    }
    return vite_project(tmp_path / "project", scripts, **options)


async def check_export(browser, url, *calls):
    async with await browser.new_page() as page:
        await page.goto(url)
        await page.wait_for_function("globalThis.ways")
        for way, size in calls or [("run", 3), ("inWorker", 3)]:
            assert await page.evaluate(f"ways.{way}({size})") == [
                2,
                [size],
                "wasm" if size == 3 else "python",
            ]


async def test_an_export_in_the_src_of_a_vite_project(browser, tmp_path):
    project = export_project(tmp_path, "./sizes/model.js", has_python=False)
    shutil.copytree(tmp_path / "sizes", project / "src/sizes")
    with vite_dev(project) as url:
        await check_export(browser, url)
    with nginx(vite_build(project)) as url:
        await check_export(browser, url)
    with nginx(project / "src", more=CORS) as elsewhere:
        html = f'<!doctype html><script type="module" src="{elsewhere}main.js"></script>'
        with serve({"index.html": html.encode()}) as url:
            await check_export(browser, url, ("run", 3))


async def test_an_export_with_python_as_an_installed_package(browser, tmp_path):
    project = export_project(tmp_path, "sizes", has_python=True, packages=[tmp_path / "sizes"])
    with vite_dev(project) as url:
        await check_export(browser, url, ("run", 3))
    with nginx(vite_build(project)) as url:
        await check_export(browser, url, ("inWorker", 3), ("run", 4))
