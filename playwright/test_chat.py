"""Generation in a page, with Hugging Face's JavaScript, and the Chat demo."""

import pytest
import sentencepiece

import litewebnn as lw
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
from support.visiting import demo_site, drop, refuses, settled, shows, visit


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


async def say(page, text):
    await page.fill("#message", text)
    await page.press("#message", "Enter")


async def test_the_demo(browser_without_webnn, tmp_path):
    (tmp_path / "tiny.litertlm").write_bytes(litertlm(tiny()))
    for name, data in hub_files().items():
        (tmp_path / name).write_bytes(data)

    async def answers(data, question):
        await say(page, question)
        await settled(page)
        prompt = [START, *f"u:{question}".encode(), END, *b"a:"]
        ids = greedy(data, prompt, 129 - len(prompt), [END])
        assert await page.locator("#log p").all_text_contents() == [question, byte_tokenizer().decode(ids)]
        assert ("context is full" in await page.inner_text("#status")) == (len(prompt + ids) > 128)

    phone = {"width": 360, "height": 740}
    async with visit(browser_without_webnn, demo_site(tmp_path), "chat/", viewport=phone) as page:
        await settled(page)
        await answers(tiny(), "<b>é</b>" + " so" * 33)
        assert float(await page.inner_text("#rate")) > 0 and await page.inner_text("#backend") == "NumPy"
        await refuses(page, say(page, "And then? " * 9), "the context is full")
        assert await page.locator("#log p").count() == 2 and "And then?" in await page.input_value("#message")
        await refuses(page, drop(page, shared("models/hello_world_f32.tflite")), "a language model has")

        await page.click("#clear")
        await page.evaluate("() => { send.click(); document.getElementById('stop').click() }")
        await shows(page, "#status", "Stopped")

        await drop(page, shared(f"field/models/{TINY[1]}.tflite"))
        await shows(page, "#status", "Waiting for its tokenizer.json")
        assert await page.is_disabled("#send") and await page.inner_text("#using") == f"{TINY[1]}.tflite"
        await drop(page, *(tmp_path / name for name in hub_files()))
        await settled(page)
        await answers(tiny(TINY[1]), "Hello" + " so" * 34)
