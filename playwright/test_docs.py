"""Every example in the README and the docs runs.

Tiny models stand in for the hub's. With `--long`, the commands that download or convert those run too.
"""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import urllib.request
import wave
from pathlib import Path

import pytest

from litewebnn.hosting import site
from litewebnn.hosting.server import Folder
from support import onnx_models, text_models, whispers
from support.docs import PAGES, examples
from support.shared import ROOT, shared
from support.visiting import visit

NOT_SCRIPTS = {"architecture.md", "pages.md", "testing.md"}
"""Their Python is a part of the package, a worker's script, and a test. Each has its own test below."""
TEXT_MODELS = {
    "classifier": ("sst2.tflite", "distilbert-sst-2"),
    "reranker": ("reranker.tflite", "ms-marco-MiniLM-L6-v2"),
    "tagger": ("ner.tflite", "bert-base-NER"),
}
"""The file and the hub's folder that each tiny model of text stands in for."""
SHOWN = {"things": "cat", "yamnet": "Silence", "reviews": "[abc]", "whisper": "e", "smollm2": r"[^]{20,}"}
"""What a page shows, by the export that it imports. Any other shows 1.0."""


def having(language):
    return [page for page in PAGES if examples(page, language)]


def lay_out(page, folder):
    """Put in `folder` the files that a page takes its reader to have."""
    own = {
        "classifier.tflite": shared("models/mobilenet_v2_uint8.tflite"),
        "photo.jpg": ROOT / "web/classify/cat.jpg",
        "texts/tinyshakespeare.txt": shared("inputs/tinyshakespeare.txt"),
        "models/smollm2.litertlm": shared("field/faults/tiny_hybrid_llm.litertlm"),
        "examples/train_gpt.py": ROOT / "examples/train_gpt.py",
    }
    named = {
        name: path
        for name in re.findall(r"\w+\.(?:tflite|task\b)", PAGES[page])
        for path in shared().rglob(name)
    }
    for name, path in (own | named).items():
        if Path(name).name in PAGES[page]:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.copy(path, folder / name)
    if "model.onnx" in PAGES[page]:
        (folder / "model.onnx").write_bytes(onnx_models.encoder())
        onnx_models.encoder_folder(folder / "all-MiniLM-L6-v2")
    if page == "tutorial.md":
        onnx_models.encoder_folder(folder / "minilm")
    for kind, (model, tokenizer) in TEXT_MODELS.items():
        if tokenizer in PAGES[page]:
            shutil.copytree(text_models.folder_of(kind), folder / tokenizer)
            (folder / tokenizer / "model.tflite").rename(folder / model)
    if "street.wav" in PAGES[page]:
        with wave.open(str(folder / "street.wav"), "wb") as silence:
            silence.setparams((1, 2, 16000, 0, "NONE", ""))
            silence.writeframes(bytes(32000))
    if "whisper-tiny.tflite" in PAGES[page]:
        (folder / "whisper-tiny.tflite").write_bytes(whispers.model_file())
        whispers.write_sound(folder, "short").rename(folder / "talk.wav")
    for name in re.findall(r"\b(?:app|script|test_sine)\.py", PAGES[page]):
        (folder / name).write_text("\n".join(examples(page, "python")), "utf-8")


def test_no_example_is_of_another_kind():
    for text in PAGES.values():
        assert set(re.findall(r"^ *```(.*)", text, re.MULTILINE)[::2]) <= {
            "python",
            "html",
            "js",
            "sh",
            "text",
        }
    assert having("js") == ["pages.md"]  # which `test_publishing.py` builds with Vite


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for path, anchor in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", text):
            target = ROOT / ("" if page == "README.md" else "docs") / (path or page)
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8", "replace"), re.MULTILINE)
            assert not anchor or anchor in [
                re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
            ]


@pytest.mark.parametrize("page", sorted({*having("python")} - NOT_SCRIPTS))
async def test_python(python, page, tmp_path):
    lay_out(page, tmp_path)
    await python.page.mount(tmp_path)
    assert await python.page.run_script("\n".join(examples(page, "python")).encode(), [page]) == 0


def test_the_architectures_python_is_the_packages_own():
    sources = [re.sub(r"\s|: Array", "", path.read_text("utf-8")) for path in ROOT.glob("py/**/*.py")]
    modules = ["ops.activation", "ops.activation", "tflite.converters.reduction"]
    for module, example in zip(modules, examples("architecture.md", "python"), strict=True):
        assert any(re.sub(r"\s|: Array", "", example) in source for source in sources)
        script = f"import litewebnn.{module} as module; exec(open(0).read(), vars(module))"
        subprocess.run([sys.executable, "-c", script], input=example, text=True, check=True)


def commands(page):
    return [shlex.split(line, comments=True) for line in "".join(examples(page, "sh")).splitlines()]


async def published(page, html, folder, cli):
    """The files of a site with this HTML, and with those of the page's exports that it imports."""
    lay_out(page, folder)
    (folder / "public").mkdir()
    for _, command, *args in commands(page):
        if command == "export" and f"./{Path(args[1]).name}/model.js" in html:
            await cli(command, *args)
    return dict(Folder(folder)) | dict(Folder(folder / "public")) | {"index.html": html.encode()}


@pytest.mark.parametrize(
    ("page", "html"),
    [(page, html) for page in having("html") if page != "tutorial.md" for html in examples(page, "html")],
    ids=lambda text: text[:9],
)
async def test_html(browser, cli, page, html, tmp_path):
    files = site.runtime() | await published(page, f"<!doctype html>{html}", tmp_path, cli)
    shown = next((text for name, text in SHOWN.items() if f"./{name}/" in html), r"1\.0")
    async with visit(browser, files) as opened:
        await opened.wait_for_function(f"/^({shown})$/.test(document.body.textContent)")


async def test_the_tutorials_page_ranks_its_answers(browser, cli, tmp_path):
    (html,) = examples("tutorial.md", "html")
    html = html.replace("credit cards", "good cafes")  # the stand-in knows no word of any other answer
    async with visit(browser, await published("tutorial.md", html, tmp_path, cli)) as opened:
        answer = await opened.inner_text("li:nth-child(2)")
        await opened.get_by_label("Question").fill(answer)
        await opened.get_by_role("button").click()
        await opened.wait_for_selector(f"li:first-child:text-is('{answer}')")


@pytest.mark.parametrize("page", having("sh"))
def test_shell(page, tmp_path, webnn_executable, is_long):
    """The README's installs the package, so it starts from a clone and an empty environment."""
    folder, programs = tmp_path / "my clone", Path(sys.executable).parent
    folder.mkdir()
    if page == "README.md":
        subprocess.run(["git", "clone", "--quiet", ROOT, folder], check=True)
        subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
        programs = tmp_path / "env" / programs.name
    lay_out(page, folder)
    if is_long:
        shutil.rmtree(folder / "minilm", ignore_errors=True)
        for stand_in in "models/smollm2.litertlm", "whisper-tiny.tflite":
            (folder / stand_in).unlink(missing_ok=True)
    headless = {name: value for name, value in os.environ.items() if not name.endswith("DISPLAY")}
    quick = {"LITEWEBNN_BROWSER": webnn_executable, "PIP_COMPILE": "false"}
    how = {"cwd": folder, "env": headless | quick, "text": True}
    for program, *args in commands(page):
        needs_the_hub = program == "hf" or {"--chat", "--speech", "tools/check_chat.py"} & {*args}
        if needs_the_hub and not is_long:
            continue
        args = [str(ROOT / x) if x.startswith("tools/") else x for x in args]
        command = [programs / program, *args, *["--steps=2"] * ("train_gpt" in " ".join(args))]
        if program == "pytest":  # the fixtures must leave a later test free to run an event loop
            (folder / "test_later.py").write_text("import asyncio\ndef test(): asyncio.run(asyncio.sleep(0))")
            command.append("test_later.py")
        if args[0] != "demo":
            subprocess.run(command, check=True, timeout=3000 if is_long else 500, **how)
            continue
        if args[1:] == ["public"]:
            (folder / "public/index.html").write_text("<!doctype html>")
        with subprocess.Popen(command, stdout=subprocess.PIPE, **how) as server:
            try:
                url = server.stdout.readline().strip()
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
                    assert response.read().lower().startswith(b"<!doctype html>")
            finally:
                server.send_signal(signal.SIGINT)
