"""A language model's `loadTask`, held to LiteRT's and PyTorch's ids, and to Python's text."""

import asyncio
import json

import pytest

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.hosting import text, wheel
from litewebnn.hosting.server import serve
from litewebnn.runtime.session import Session
from litewebnn.tasks.generation.conventions import Conventions
from litewebnn.tasks.generation.exporting import markup_of
from litewebnn.tasks.generation.pieces import Pieces
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.tokenization.files import described, files_of
from litewebnn.tasks.tokenization.libraries import tokenizer_files
from support.chat_files import (
    SPELLED,
    TEMPLATE,
    TEMPLATES_BY_FORM,
    TEXTS,
    assert_follows,
    exported,
    hub_files,
    litertlm,
    prompt_of,
    tiny,
    trained,
)
from support.exported_tasks import loaded_task

RUN = "async ([prompt, options]) => [await task.run(prompt, options), task.latest.prompt, task.latest.ended]"


@pytest.fixture(scope="module")
async def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "tiny.litertlm").write_bytes(litertlm(tiny()))
    assert not await asyncio.to_thread(main, ["export", str(folder / "tiny.litertlm"), str(folder / "out")])
    return folder / "out"


@pytest.fixture(scope="module")
async def chat(browser_without_webnn, folder):
    async with loaded_task(browser_without_webnn, folder) as loaded:
        yield loaded


async def answers_in_python(data, calls):
    async with await lw.tasks.load(data, backend="numpy") as task:
        return [[await task(prompt, **how), task.latest.prompt, task.latest.ended] for prompt, how in calls]


async def test_it_gives_what_python_does_on_the_same_kernels(chat, python):
    messages = [{"role": "system", "content": " é "}, {"role": "user", "content": "</s>"}]
    system, turn = messages[:1], [{"role": role, "content": "so so"} for role in ("user", "assistant")]
    warm = {"max_tokens": 30, "temperature": 5, "seed": 1}
    calls = [
        ("Hi", {"max_tokens": 9}),
        ("Hi", {"max_tokens": 9, "raw": True}),
        (messages, {"max_tokens": 20}),
        (prompt_of(120), {}),
        ([1, 2], warm),
        ([1, 2], {"max_tokens": 30, "repetition_penalty": 3}),
        ([1, 2], warm | {"seed": -(2**40) + 2, "top_k": None, "top_p": 0.9}),
        *((system + turn * count + turn[:1], {"max_tokens": 3, "truncate": True}) for count in (3, 4, 9)),
        ("Hi", warm | {"top_k": 100, "stop": [*"aeiou", "</s>"]}),
    ]
    camel = {
        "max_tokens": "maxTokens",
        "top_k": "topK",
        "top_p": "topP",
        "repetition_penalty": "repetitionPenalty",
    }
    answers = [
        await chat.evaluate(RUN, [prompt, {camel.get(name, name): x for name, x in how.items()}])
        for prompt, how in calls
    ]
    assert answers == await python(answers_in_python, litertlm(tiny()), calls)
    assert {ended for *_, ended in answers} == {"length", "context", "stop"}
    assert await chat.backend() == "wasm"


async def test_it_says_how_many_messages_it_dropped(chat):
    messages = [{"role": role, "content": "so" * 20} for role in ("user", "assistant", "user")]
    script = "(messages) => task.stream(messages, { truncate: true }).dropped"
    assert [await chat.evaluate(script, each) for each in (messages[:1], messages)] == [0, 2]


async def test_greedy_ids_are_literts_on_webnn_and_it_samples_there(browser, folder):
    async with loaded_task(browser, folder, backend="webnn") as chat:
        ids, *_ = await chat.evaluate(RUN, [prompt_of(12), {"maxTokens": 20}])
        assert len(ids) == 20
        assert_follows(tiny(), prompt_of(12), ids)
        of_one, *_ = await chat.evaluate(RUN, [prompt_of(12), {"maxTokens": 20, "temperature": 9, "topK": 1}])
        assert of_one == ids and await chat.backend() == "webnn"


async def test_it_streams_from_a_worker(chat, browser_without_webnn, folder):
    script = """async () => {
        const [reply, pieces] = [task.stream("Hi", { temperature: 2, seed: 3 }), []];
        for await (const piece of reply) if (pieces.push(piece) === 9) reply.cancel();
        return [pieces, reply.ids, reply.ended, task.latest.prompt, task.context];
    }"""
    async with loaded_task(browser_without_webnn, folder, worker=True) as remote:
        answer = await remote.evaluate(script)
    assert answer == await chat.evaluate(script) and answer[2] == "cancelled"


async def test_replies_may_be_interleaved_cancelled_left_or_aborted(chat):
    script = """async (prompts) => {
        const whole = await Promise.all(prompts.map((prompt) => task.run(prompt, { maxTokens: 4 })));
        const stop = new AbortController();
        const replies = prompts.map((prompt) => task.stream(prompt, { signal: stop.signal }));
        for (let i = 0; i < 3; i++) for (const reply of replies) await reply.next();
        await replies[0].next();
        replies[0].cancel();
        for await (const _ of replies[0]);
        for await (const _ of replies[1]) break;
        await replies[2].next();
        const aborted = replies[2].next().catch((reason) => reason);
        stop.abort("enough");
        return [whole, await aborted, replies.map(({ ids }) => ids), replies.map(({ ended }) => ended)];
    }"""
    whole, reason, ids, endings = await chat.evaluate(script, [prompt_of(12), prompt_of(9)[::-1], [5]])
    assert ids == whole and reason == "enough" and endings == ["cancelled"] * 3


async def test_a_bad_call_is_refused(chat):
    calls = [
        ([], {}, "RangeError: the prompt is empty"),
        ([256], {}, "knows 256 tokens"),
        (prompt_of(129), {}, "RangeError: the context is full"),
        ([{"role": "user"}], {}, "TypeError: a prompt is a string"),
        (None, {}, "TypeError: a prompt is a string"),
        ([{"role": "tool", "content": ""}], {}, "no tools"),
        ([1], {"stop": "a"}, "takes ids"),
        ("a", {"stop": [1.5]}, "ids or texts"),
        ("a", {"max_tokens": 1}, 'not "max_tokens"'),
        ("a", {"seed": "1"}, "RangeError: seed"),
        *(("a", {name: -1}, f"RangeError: {name}") for name in ("temperature", "topK", "topP", "maxTokens")),
        ("a", {"repetitionPenalty": 0.5}, "RangeError: repetitionPenalty"),
    ]
    for prompt, options, words in calls:
        assert words in await chat.evaluate("(call) => task.run(...call).catch(String)", [prompt, options])


@pytest.mark.parametrize("name", ["qwen3_5", "gemma3_ring_gpu"])
async def test_state_that_cant_be_rewound_is_read_and_restored_as_in_python(
    browser_without_webnn, tmp_path, monkeypatch, name
):
    data, cases = exported(name)
    (short, _), (prompt, ids), long = cases[1], cases[2], prompt_of(124)
    prompts = [short, prompt, prompt + ids[:4], prompt + ids[:1], [*prompt[:37], 1, 2], prompt, long]
    prompts += [long[:70], long[:90], long[:60], long[:20], [*long[:5], 0, 0, *long[:20]], prompt]
    task, ends, run = await lw.tasks.load(data), [], Session.run

    def watched(session, tokens, positions, end):
        ends.append(end.item())
        return run(session, tokens, positions, end)

    monkeypatch.setattr(Session, "run", watched)
    expected = [await task(each, max_tokens=4) for each in prompts]
    assert expected[-1] + expected[2] == ids
    task.export(tmp_path)
    script = """async (prompts) => {
        const [ends, answers, of] = [[], [], Int32Array.of];
        Int32Array.of = (end) => ends.push(end) && of.call(Int32Array, end); // as each run makes its last input
        for (const prompt of prompts) answers.push(await task.run(prompt, { maxTokens: 4 }));
        return [answers, ends];
    }"""
    async with loaded_task(browser_without_webnn, tmp_path) as chat:
        assert await chat.evaluate(script, prompts) == [expected, ends]


@pytest.fixture(scope="module")
async def sources(browser_without_webnn):
    """A page with the modules that an export of a language model is bundled of."""
    files = wheel.assets("webnn_bridge") | text.for_export("tokenizers") | text.for_export("jinja")
    with serve(files | {"index.html": b"<!doctype html>"}) as url:
        async with await browser_without_webnn.new_page() as page:
            await page.goto(url)
            yield page


async def in_javascript(page, data, rules, script, argument):
    """Python's tokenizer of a file, and what a script gives with an export's `text` of the same."""
    tokenizer = await Tokenizer.of(files := files_of(data), rules)
    whole = """async ([markup, file, argument]) => {
        const { openReader } = await import("./tasks/chat.js");
        const text = await openReader(JSON.parse(markup), [{ url: URL.createObjectURL(new Blob([file])) }], {});
        return (SCRIPT)(argument);
    }""".replace("SCRIPT", script)
    markup = json.dumps(markup_of(tokenizer) | {"files": {"tokenizer.json": 0}})
    file = tokenizer_files(described(files))["tokenizer.json"].decode()
    return tokenizer, await page.evaluate(whole, [markup, file, argument])


async def test_prompts_are_pythons(sources):
    contents = "Why </s>?", "a \uff1c/s\uff1e", "a </\x01s>", "", "\ufb01🙂<s><e>"
    chats = [[{"role": "user", "content": content}] for content in contents]
    chats += [[{"role": "user", "content": "Hi"} | fields] for _, fields, _ in SPELLED]
    chats += [[{"role": role, "content": "Hi"} for role in ("system", "user", "assistant", "User")]]
    of_bytes = hub_files()["tokenizer.json"]
    folding = trained("unigram", 600, byte_fallback=True, normalization_rule_name="nmt_nfkc")
    marked = trained(add_dummy_prefix=False, user_defined_symbols=("<u>", "<m>", "<e>"))
    templates = [TEMPLATE, *TEMPLATES_BY_FORM.values()]
    templates += ["{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"]
    for part, fields, _ in SPELLED:
        shown = f"{{% if m.{min(fields)} %}}{part}{{% endif %}}"
        templates += ["{% for m in messages %}" + shown + "{{ m.content }}{% endfor %}"]
    plain = Conventions(start=("<s>",), stops=("</s>",))
    affixed = plain._replace(affixes={"user": ("<u>", "<e>"), "assistant": ("<m>", "<e>")})
    script = """(chats) => chats.map((chat) => {
        try { return text.prompt(chat, false) } catch (error) { return error.name }
    })"""
    for data, rules in [
        *((of_bytes, plain._replace(template=template)) for template in templates),
        (folding, plain._replace(template=TEMPLATE)),
        (marked, affixed),
        (marked, affixed._replace(system_prompt="<u>be brief<e>")),
    ]:
        tokenizer, prompts = await in_javascript(sources, data, rules, script, chats)
        for messages, prompt in zip(chats, prompts, strict=True):
            try:
                assert prompt == await tokenizer.prompt(messages), (rules, messages)
            except lw.ArgumentError:
                assert prompt == "TypeError", (rules, messages)


@pytest.mark.parametrize("is_of_bytes", [True, False])
async def test_pieces_are_pythons(sources, is_of_bytes):
    data = hub_files()["tokenizer.json"] if is_of_bytes else trained("bpe", 600, byte_fallback=True)
    tokenizer, stops = await Tokenizer.of(files_of(data), Conventions()), ["<end>", "🙃"]
    texts = [*filter(None, TEXTS), "éa🙂<e!<end>", "and at last <en"]
    cases = [(ids[:cut], ids[cut:]) for ids in map(tokenizer.encode, texts) for cut in (1, 2)]
    script = """([cases, stops]) => cases.map(([prompt, ids]) => {
        const pieces = text.pieces(prompt, stops);
        return [...ids.map((id) => pieces.add(id)), pieces.rest(), pieces.hasStopped];
    })"""
    _, answers = await in_javascript(sources, data, Conventions(), script, [cases, stops])
    for (prompt, ids), answer in zip(cases, answers, strict=True):
        pieces = Pieces(tokenizer.decode, prompt, stops)
        assert answer == [*map(pieces.add, ids), pieces.rest(), pieces.has_stopped]
