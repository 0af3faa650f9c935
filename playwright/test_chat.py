"""Generation in a page, with Hugging Face's JavaScript, and the Chat demo."""

from itertools import cycle

import pytest
import sentencepiece

import litewebnn as lw
from litewebnn.cli.converter_script import PARTS_AS_STRINGS
from support.chat_files import (
    END,
    START,
    TEMPLATES_BY_FORM,
    TEXTS,
    TINY,
    assert_follows,
    byte_tokenizer,
    exported,
    greedy,
    hub_files,
    litertlm,
    prompt_of,
    tiny,
    trained,
)
from support.shared import shared
from support.visiting import PHONE, demo_site, drop, refuses, settled, shows, visit


async def written(data, backend, prompt):
    async with await lw.tasks.load(data, backend=backend) as task:
        return await task(prompt, max_tokens=20), [name for name, count in task.report.nodes.items() if count]


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("name", TINY)
async def test_greedy_ids_are_literts(python, name, backend):
    ids, used = await python(written, tiny(name), backend, prompt_of(7))
    assert len(ids) == 20 and used == [backend]
    assert_follows(tiny(name), prompt_of(7), ids)


async def tokenized(data, texts):
    import js

    from litewebnn.tasks.generation.conventions import Conventions
    from litewebnn.tasks.generation.tokenizer import Tokenizer
    from litewebnn.tasks.tokenization.files import files_of

    def fetches():
        return sum("litewebnn_text" in entry.name for entry in js.performance.getEntriesByType("resource"))

    before, tokenizer = fetches(), await Tokenizer.of(files_of(data), Conventions())
    return [(ids, tokenizer.decode(ids)) for ids in map(tokenizer.encode, texts)], before, fetches()


async def test_the_tokenizer_is_fetched_on_first_use_and_gives_sentencepieces_ids(python):
    data = trained("bpe", 600, byte_fallback=True, remove_extra_whitespaces=False)
    theirs = sentencepiece.SentencePieceProcessor(model_proto=data)
    assert await python(tokenized, data, TEXTS) == ([(theirs.encode(text), text) for text in TEXTS], 0, 1)


async def answered(data, backend, prompts):
    async with await lw.tasks.load(data, backend=backend) as task:
        answers = [await task(prompt, max_tokens=8) for prompt in prompts]
        return answers, [name for name, count in task.report.nodes.items() if count]


@pytest.mark.parametrize("backend", ["webnn", "numpy"])
@pytest.mark.parametrize("name", ["qwen3_5", "gemma3_ring_gpu"])
async def test_state_that_cant_be_rewound_is_restored_on_a_device(python, name, backend):
    data, cases = exported(name)
    prompts, expected = zip(cases[1], cases[2], cases[2])
    answers, used = await python(answered, data, backend, prompts)
    assert answers == [*expected] and used == [backend]


async def prompted(files, text):
    async with await lw.tasks.load(files.pop("model"), tokenizer=files) as task:
        await task(text, max_tokens=0)
        return task.latest.prompt


@pytest.mark.parametrize("form", TEMPLATES_BY_FORM)
async def test_a_template_gets_contents_in_the_form_that_it_takes(python, form):
    files = hub_files() | {"model": tiny(), "chat_template.jinja": TEMPLATES_BY_FORM[form].encode()}
    assert await python(prompted, files, "Why </s>?") == [*b"u:Why </s>?", END, *b"a:"]


async def test_the_converters_template_is_filled_in_a_page(python):
    template = PARTS_AS_STRINGS + TEMPLATES_BY_FORM["string"]
    files = hub_files() | {"model": tiny(), "chat_template.jinja": template.encode()}
    assert await python(prompted, files, "Why?") == [*b"u:Why?", END, *b"a:"]


async def say(page, text):
    await page.fill("#message", text)
    await page.press("#message", "Enter")


async def reload(page):
    await page.reload()
    await settled(page)
    await page.fill("#temperature", "0")


async def transcript(page):
    return await page.locator("#log p").all_text_contents()


async def answers(page, question, remembered=(), model=TINY[0]):
    """Ask, and check that the answer is LiteRT's after the `remembered` messages. Gives the new turn."""
    await say(page, question)
    await settled(page)
    prompt = [START]
    for role, text in zip(cycle("ua"), [*remembered, question]):
        prompt += [*f"{role}:{text.strip()}".encode(), END]
    prompt += b"a:"
    ids = greedy(tiny(model), prompt, 129 - len(prompt), [END], penalty=1.1)
    turn = [question, byte_tokenizer().decode(ids)]
    assert await page.locator("#log p:not(.forgotten)").all_text_contents() == [*remembered, *turn]
    assert ("context is full" in await page.inner_text("#status")) == (len(prompt + ids) > 128)
    return turn


@pytest.fixture(scope="module")
async def demo(browser_without_webnn, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "tiny.litertlm").write_bytes(litertlm(tiny()))
    async with visit(browser_without_webnn, demo_site(folder), "chat/", viewport=PHONE) as page:
        await settled(page)
        yield page


@pytest.fixture
async def page(demo):
    """The demo with a new chat, at temperature 0."""
    await demo.click("#clear")
    await demo.fill("#temperature", "0")
    return demo


LONG = "<b>é</b>" + " so" * 33
"""With its answer, it fills the tiny model's context."""


async def test_the_demo_samples_by_default(demo):
    written = set()
    await demo.evaluate("temperature.value = temperature.defaultValue")
    for _ in range(4):
        await demo.click("#clear")
        await say(demo, "so " * 20)
        await settled(demo)
        written.add("".join(await transcript(demo)))
    assert len(written) > 1


async def test_old_turns_make_room_and_a_reload_keeps_them(page):
    first = await answers(page, LONG)
    assert float(await page.inner_text("#rate")) > 0 and await page.inner_text("#backend") == "NumPy"
    await refuses(page, say(page, "And then? " * 14), "the context is full")
    assert await transcript(page) == first and "And then?" in await page.input_value("#message")
    assert await page.is_hidden("#forgotten")

    second = await answers(page, "And then? " * 10 + "Go on.")
    await page.fill("#message", "A draft")
    await reload(page)
    assert await transcript(page) == first + second and await page.input_value("#message") == "A draft"
    assert await page.locator(".forgotten").all_text_contents() == first
    assert await page.is_visible("#forgotten")

    await page.click("#clear")
    assert await page.is_hidden("#forgotten")
    await page.evaluate("() => { send.click(); location.reload() }")
    await page.wait_for_selector("#send:disabled")
    await settled(page)
    assert await transcript(page) == [] and await page.input_value("#message") == "A draft"


async def test_a_stop_before_the_first_word_leaves_no_trace(page):
    await page.fill("#message", "Hi")
    await page.evaluate("() => { send.click(); document.getElementById('stop').click() }")
    await shows(page, "#status", "Stopped")
    assert await transcript(page) == [] and await page.input_value("#message") == "Hi"
    await answers(page, LONG)


async def test_a_double_click_on_send_only_sends(page):
    await page.fill("#message", "so " * 20)
    await page.evaluate("""() => {
        send.click();
        document.getElementById("stop").dispatchEvent(new MouseEvent("click", { detail: 2 }));
    }""")
    await settled(page)
    assert len(await transcript(page)) == 2 and "Stopped" not in await page.inner_text("#status")


async def test_no_file_wipes_the_chat_and_a_useless_one_is_refused(page, tmp_path):
    turn = await answers(page, LONG)
    for name, data, words in [
        ("package.json", b"{}", "package.json is not a tokenizer's file"),
        ("tokenizer.json", b"{}", "the tokenizer is not one that can be read"),
        ("chat_template.jinja", b"", "empty"),
        ("nothing.litertlm", b"", "empty"),
    ]:
        (tmp_path / name).write_bytes(data)
        await refuses(page, drop(page, tmp_path / name), words)
    await refuses(page, drop(page, shared("models/hello_world_f32.tflite")), "a language model has")
    assert await page.inner_text("#using") == "tiny.litertlm" and await page.is_enabled("#send")

    await drop(page, shared(f"field/models/{TINY[1]}.tflite"))
    await shows(page, "#status", "Waiting for its tokenizer.json")
    assert await page.is_disabled("#send") and await page.inner_text("#using") == f"{TINY[1]}.tflite"
    files = hub_files() | {"package.json": b"{}"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    await drop(page, *(tmp_path / name for name in files))
    await settled(page)
    assert await transcript(page) == turn
    await answers(page, "Hello" + " so" * 34, model=TINY[1])
