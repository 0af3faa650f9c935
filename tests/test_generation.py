"""The generation task, against LiteRT's greedy ids and the tokenizers' own libraries."""

import asyncio
import io
import json

import numpy as np
import pytest
import sentencepiece

import litewebnn as lw
from litewebnn.cli import main
from litewebnn.graph import Graph, Operand, constant
from litewebnn.runtime.program import Program
from litewebnn.runtime.session import Session
from litewebnn.tasks.generation import sampling
from litewebnn.tasks.generation.conventions import Conventions
from litewebnn.tasks.generation.pieces import Pieces
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.tokenization.files import files_of
from support.chat_files import (
    END,
    EXPORTED,
    SPELLED,
    START,
    TEMPLATES_BY_FORM,
    TEXTS,
    TINY,
    assert_follows,
    byte_tokenizer,
    exported,
    field,
    greedy,
    hub_files,
    litertlm,
    prompt_of,
    task_bundle,
    tiny,
    trained,
)
from support.shared import shared


@pytest.fixture(scope="module")
async def task():
    async with await lw.tasks.load(litertlm(tiny())) as loaded:
        yield loaded


@pytest.fixture
def runs(monkeypatch):
    """The first position and the length of each run."""
    seen, run = [], Session.run

    def watched(session, tokens, positions, end):
        seen.append((int(positions[0]), len(positions)))
        return run(session, tokens, positions, end)

    monkeypatch.setattr(Session, "run", watched)
    return seen


@pytest.mark.parametrize("name", EXPORTED)
async def test_hybrid_and_gpu_models_give_pytorchs_ids_whatever_was_asked_before(name, runs):
    data, cases = exported(name)
    task = await lw.tasks.load(data)
    for prompt, ids in cases[0], *cases, cases[-1]:
        assert await task(prompt, max_tokens=8) == ids
    prompt, ids = cases[1]
    runs.clear()
    await task(prompt, max_tokens=1)
    assert len(runs) == 2  # a padded prefill, and the last token
    prompt, ids = cases[2]
    replies = [task.stream(prompt), task.stream(prompt + ids[:4])]
    assert [[await anext(each) for each in replies] for _ in range(3)] == [[*ids[i::4]] for i in range(3)]


async def test_a_hybrid_model_goes_back_only_as_far_as_it_must(runs):
    data, cases = exported("qwen3_5")
    task, (prompt, ids) = await lw.tasks.load(data), cases[2]
    await task(prompt, max_tokens=3)
    for before, expected, start in [
        (prompt + ids[:4], ids[4:], 42),  # the next turn
        (prompt + ids[:1], ids[1:], 39),  # one that parts from the reply
        (prompt, ids, 39),  # the same question
    ]:
        runs.clear()
        assert await task(before, max_tokens=len(expected)) == expected and runs[0][0] == start
    await task([*prompt[:37], 1, 2], max_tokens=1)
    runs.clear()
    assert await task(prompt, max_tokens=8) == ids and runs[0] == (32, 16)


async def test_a_token_with_the_paddings_id_is_read_all_the_same():
    """This model pads with the token that ends each message."""
    data, _ = exported("lfm2")
    task, prompt = await lw.tasks.load(data), [*prompt_of(26), 2, 9, 2, 2, 8, 6, 7]
    assert await task(prompt, max_tokens=6) == greedy(task.model.file, prompt, 6)


@pytest.mark.parametrize("failure", [lw.BackendError, asyncio.CancelledError])
@pytest.mark.parametrize("good_runs", [1, 5])
async def test_a_hybrid_model_recovers_from_a_run_that_ended_badly(monkeypatch, failure, good_runs):
    data, cases = exported("qwen3_5")
    task, (prompt, ids), run, left = await lw.tasks.load(data), cases[2], Session.run, iter(range(good_runs))

    async def failing(session, *inputs):
        outputs = await run(session, *inputs)
        if next(left, None) is None:
            raise failure("after the state has changed")
        return outputs

    with monkeypatch.context() as patch, pytest.raises(failure):
        patch.setattr(Session, "run", failing)
        await task(prompt, max_tokens=8)
    assert await task(prompt, max_tokens=8) == ids


async def test_a_ring_buffer_without_its_window_is_refused():
    with pytest.raises(lw.UnsupportedError, match="sliding window"):
        await lw.tasks.load(lw.load(exported("gemma3_ring_gpu")[0]).file)


@pytest.mark.parametrize("name", TINY)
async def test_greedy_ids_are_literts_up_to_a_full_context(name, runs):
    task = await lw.tasks.load(tiny(name))
    assert (task.kind, task.context) == ("generation", 128)
    for length in 1, 7, 40:
        prompt = prompt_of(length)[::-1]
        assert await task(prompt, max_tokens=12, temperature=0) == greedy(tiny(name), prompt, 12)
        assert task.latest.ended == "length"
    await task(prompt_of(100), max_tokens=1)
    runs.clear()
    prompt = prompt_of(100) + prompt_of(26)
    assert await task(np.array(prompt)) == greedy(tiny(name), prompt, 3)
    assert task.latest.ended == "context" and runs == [(96, 32), (125, 1), (126, 1), (127, 1)]
    with pytest.raises(
        lw.LimitError, match="the context is full: it holds 128 tokens, and the prompt has 129"
    ):
        await task(prompt_of(129))


async def test_the_best_prefill_is_chosen_and_the_cache_is_reused(runs):
    task = await lw.tasks.load(tiny())
    first = await task(prompt := prompt_of(40), max_tokens=2)
    assert sorted(length for _, length in runs) == [1, 1, 8, 32]
    runs.clear()
    longer = prompt + first + prompt_of(7)
    assert await task(longer, max_tokens=1) == greedy(tiny(), longer, 1) and runs == [(41, 8), (48, 1)]
    runs.clear()
    edited = [*prompt[:20], 5, 6]
    assert await task(edited, max_tokens=1) == greedy(tiny(), edited, 1) and runs == [(20, 1), (21, 1)]


async def test_a_chat_follows_its_template_and_a_typed_special_token_stays_text(task):
    messages = [{"role": "system", "content": " é "}, {"role": "user", "content": "</s>"}]
    prompt = [START, *"s:é".encode(), END, *b"u:</s>", END, *b"a:"]
    text = await task(messages, max_tokens=20)
    assert task.latest.prompt == prompt and len(task.latest.ids) == 20
    assert_follows(tiny(), prompt, task.latest.ids)
    assert text == byte_tokenizer().decode(task.latest.ids)
    await task("Hi", max_tokens=0)
    assert task.latest.prompt == [START, *b"u:Hi", END, *b"a:"]
    await task("Hi", max_tokens=0, raw=True)
    assert task.latest.prompt == [START, *b"Hi"]


@pytest.mark.parametrize(("turns", "last", "kept"), [(3, 15, 3), (4, 15, 2), (30, 15, 2), (2, 90, 0)])
async def test_truncating_drops_the_oldest_turns_but_not_the_system_message(task, turns, last, kept):
    """Of the 128 tokens, a turn takes 16. The prompt may have 76, and is else cut down to 64."""
    system, question = {"role": "system", "content": "S"}, {"role": "user", "content": "y" * last}
    old = [{"role": role, "content": f"{i:05}"} for i in range(turns) for role in ("user", "assistant")]
    dropped = 2 * (turns - kept)
    expected = await task([system, *old[dropped:], question], max_tokens=3), task.latest.prompt
    answer = await task([system, *old, question], max_tokens=3, truncate=True)
    assert (answer, task.latest.prompt) == expected and task.latest.dropped == dropped


async def tokenizer_with(template, file=None):
    files = files_of(file or hub_files()["tokenizer.json"])
    return await Tokenizer.of(files, Conventions(start=("<s>",), stops=("</s>",), template=template))


@pytest.mark.parametrize("form", TEMPLATES_BY_FORM)
async def test_a_template_gets_contents_in_the_form_that_it_takes(form):
    tokenizer = await tokenizer_with(TEMPLATES_BY_FORM[form])
    messages = [{"role": "system", "content": ""}, {"role": "user", "content": "Why </s>?"}]
    assert await tokenizer.prompt(messages) == [START, *b"s:", END, *b"u:Why </s>?", END, *b"a:"]


async def test_a_message_that_a_template_would_lose_is_an_error():
    tokenizer = await tokenizer_with("{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}")
    with pytest.raises(lw.ArgumentError, match="leaves out message 2, whose role is 'User'"):
        await tokenizer.prompt([{"role": role, "content": "Hi"} for role in ("user", "User")])


@pytest.mark.parametrize(("template", "fields", "shown"), SPELLED)
async def test_a_special_token_stays_text_in_any_part_of_a_message(template, fields, shown):
    tokenizer = await tokenizer_with("{% for m in messages %}" + template + "{{ m.content }}{% endfor %}")
    prompt = await tokenizer.prompt([{"role": "user", "content": "Hi"} | fields])
    assert prompt == [START, *shown.encode(), *b"Hi"]


async def test_a_special_token_stays_text_though_the_normalizer_would_respell_it():
    data = trained("unigram", 600, byte_fallback=True, normalization_rule_name="nmt_nfkc")
    tokenizer = await tokenizer_with("{{ messages[0].content }}", data)
    for text in "a \uff1c/s\uff1e", "a </\x01s>":
        prompt = await tokenizer.prompt([{"role": "user", "content": text}])
        assert tokenizer.stop("</s>") not in prompt and "/s>" in tokenizer.decode(prompt)


async def test_a_repetition_penalty_lowers_the_tokens_so_far(task):
    ids = await task(prompt_of(20), max_tokens=30, repetition_penalty=1.5)
    assert ids == greedy(tiny(), prompt_of(20), 30, [END], penalty=1.5)
    assert ids != await task(prompt_of(20), max_tokens=30)
    seen = constant([0, 1, 1, 3], "int32")
    lowered = sampling.penalized(constant([4, -4, 4, 0], "float32"), constant([2], "float32"), seen)
    assert lowered.evaluate().tolist() == [2, -8, 4, 0]


async def test_stops_and_seeds(task):
    how = {"max_tokens": 30, "temperature": 5, "seed": 1}
    ids = await task([1, 2], **how)
    assert ids == await task([1, 2], **how) != await task([1, 2], **how | {"seed": 2})
    assert (
        await task([1, 2], stop=[ids[9]], **how) == ids[: ids.index(ids[9])] and task.latest.ended == "stop"
    )
    text = await task("Hi", **how)
    stop = next(text[i : i + 2] for i in range(3, len(text)) if "\ufffd" not in text[i : i + 2])
    assert await task("Hi", stop=stop, **how) == text.partition(stop)[0] and task.latest.ended == "stop"
    first = greedy(tiny(), [1, 2], 1)
    own = await lw.tasks.load(litertlm(tiny(), stop_tokens=[{"token_ids": {"ids": first}}]))
    assert await own([1, 2]) == [] and own.latest.ended == "stop"


async def test_replies_may_be_cancelled_left_or_interleaved(task):
    prompts = prompt_of(12), prompt_of(9)[::-1]
    expected = [greedy(tiny(), prompt, 4) for prompt in prompts]
    replies = [task.stream(prompt) for prompt in prompts]
    assert np.transpose([[await anext(each) for each in replies] for _ in range(4)]).tolist() == expected
    replies[0].cancel()
    assert [id async for id in replies[0]] == [] and replies[0].ended == "cancelled"
    running = asyncio.ensure_future(task(prompt_of(20), stop=[]))
    await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running])
    assert running.cancelled()
    assert await asyncio.gather(*(task(prompt, max_tokens=4) for prompt in prompts)) == expected


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ([], {}, "empty"),
        ([256], {}, "knows 256 tokens"),
        ([-1], {}, "knows 256 tokens"),
        ([{"role": "user"}], {}, "a prompt is a string"),
        (None, {}, "a prompt is a string"),
        ("\ud800", {}, "can't encode"),
        ([{"role": "tool", "content": ""}], {}, "no tools"),
        ([1], {"stop": "a"}, "takes ids"),
        ("a", {"stop": [1.5]}, "ids or texts"),
        *(("a", {name: -1}, name) for name in ("temperature", "top_k", "top_p", "max_tokens")),
        ("a", {"seed": "1"}, "seed"),
    ],
)
async def test_a_bad_call_is_refused(task, prompt, options, words):
    with pytest.raises(lw.Error, match=words):
        await task(prompt, **options)


async def test_what_is_missing_is_named():
    task = await lw.tasks.load(tiny())
    with pytest.raises(lw.ArgumentError, match="tokenizer="):
        await task("Hi")
    await task.close()
    with pytest.raises(lw.BackendError, match="closed"):
        await task([1])
    with pytest.raises(lw.UnsupportedError, match="'decode'"):
        await lw.tasks.load(shared("models/hello_world_f32.tflite"), kind="generation")
    for tokenizer in b"{", b"{}", b"[PAD]\n[UNK]\n", b"":
        with pytest.raises(lw.Error, match="tokenizer"):
            await lw.tasks.load(task.model, tokenizer=tokenizer)
    prying = hub_files() | {"chat_template.jinja": b"{{ messages.__class__.__base__.__subclasses__() }}"}
    with pytest.raises(lw.ArgumentError, match="unsafe"):
        await (await lw.tasks.load(task.model, tokenizer=prying))("Hi")


def test_draws_are_even_and_independent():
    """Along a reply, and across neighbouring seeds."""
    seeds, steps = (constant(x, "uint32") for x in np.ogrid[:256, :256])
    fractions = sampling._fraction(seeds, steps).evaluate()
    assert fractions.min() >= 0 and fractions.max() < 1
    for rows in fractions, fractions.T:
        counts, *_ = np.histogram2d(rows[:, ::2].ravel(), rows[:, 1::2].ravel(), 16, [(0, 1)] * 2)
        chi_square = ((counts - counts.mean()) ** 2 / counts.mean()).sum()
        assert abs(chi_square - 255) < 4 * np.sqrt(2 * 255)


@pytest.mark.parametrize(
    ("top_k", "top_p"),
    [(None, 1), (5, 1), (None, 0.7), (8, 0.6), (1, 1), (90, 1), (None, 0.05), (1500, 0.9), (None, 0.95)],
)
async def test_a_sample_is_the_token_at_its_draws_share_of_the_probability(top_k, top_p):
    logits = np.random.default_rng(0).normal(0, 3, 3000).astype(np.float32)
    logits[::7] = -np.inf
    order = np.argsort(-logits)[:top_k]
    weights = np.exp(logits[order].astype(float) / 2)
    sums = weights[weights.cumsum() - weights < top_p * weights.sum()].cumsum()
    fractions = sampling._fraction(constant(7, "uint32"), constant(np.arange(100), "uint32")).evaluate()
    options = sampling.Sampling.checked(2, top_k, top_p, seed=7)
    inputs = [Operand(x.shape, x.dtype) for x in options.inputs(0)]
    graph = Graph(inputs, [sampling.sampled(constant(logits), *inputs)])
    async with await lw.Model(Program.of(graph, ["settings", "counter"], ["id"])).compile() as session:
        ids = [(await session.run(*options.inputs(step)))["id"].item() for step in range(100)]
    assert ids == order[sums.searchsorted(fractions * sums[-1])].tolist()


@pytest.mark.parametrize("odd", [np.nan, np.inf])
def test_logits_that_are_not_finite_give_no_token(odd):
    assert sampling.greedy(constant([1, odd, 2], "float32")).evaluate() == [-1]
    assert sampling.greedy(constant([1, -np.inf, 2], "float32")).evaluate() == [2]


def test_pieces_hold_back_part_of_a_character_or_of_a_stop():
    pieces = Pieces(byte_tokenizer().decode, [*"é".encode()], ["<end>"])
    given = [pieces.add(byte) for byte in "a🙂<e!<end>".encode()]
    assert given == ["a", "", "", "", "🙂", "", "", "<e!", *[""] * 5] and pieces.has_stopped


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("bpe", {"byte_fallback": True, "remove_extra_whitespaces": False}),
        ("bpe", {"byte_fallback": True, "add_dummy_prefix": False, "user_defined_symbols": ("<turn>", "\n")}),
        ("unigram", {"byte_fallback": True, "normalization_rule_name": "nmt_nfkc"}),
    ],
)
async def test_sentencepiece_models_give_their_own_librarys_ids(kind, options):
    theirs = sentencepiece.SentencePieceProcessor(model_proto=(data := trained(kind, 600, **options)))
    ours = await Tokenizer.of(files_of(data), Conventions())
    for text in *TEXTS, "<turn>What say you, citizens?":
        ids = theirs.encode(text)
        assert ours.encode(text) == ids and ours.decode(ids) == theirs.decode(ids)
        pieces = Pieces(ours.decode, ids[:1], [])
        streamed = [*map(pieces.add, ids[1:]), pieces.rest()]
        assert ours.decode(ids[:1]) + "".join(streamed) == theirs.decode(ids)


async def test_bundles_with_sentencepiece_and_affixes():
    tokenizer = trained(add_dummy_prefix=False, user_defined_symbols=("<u>", "<m>", "<e>"))
    turns = {"user": {"prefix": "<u>", "suffix": "<e>"}, "model": {"prefix": "<m>", "suffix": "<e>"}}
    templates = b"".join(
        field(i, field(2, mark) + field(3, b"<e>")) for i, mark in [(1, b"<u>"), (2, b"<m>")]
    )
    ends = field(6, b"<s>") + field(5, b"<e>")
    messages = [{"role": role, "content": "good sir"} for role in ("user", "assistant", "user")]
    theirs = sentencepiece.SentencePieceProcessor(model_proto=tokenizer)
    prompt = theirs.encode("<u>good sir<e><m>good sir<e><u>good sir<e><m>", add_bos=True)
    for data in (
        litertlm(tiny(), tokenizer, start_token={"token_ids": {"ids": [1]}}, prompt_templates=turns),
        task_bundle(tiny(), tokenizer, ends + field(17, templates)),
    ):
        task = await lw.tasks.load(data)
        await task(messages, max_tokens=3)
        assert task.latest.prompt == prompt and task.latest.ids == greedy(tiny(), prompt, 3)
    older = task_bundle(tiny(), tokenizer, ends + field(8, field(2, b"<u>") + field(3, b"<e><m>")))
    await (task := await lw.tasks.load(older))(messages, max_tokens=0)
    assert task.latest.prompt == prompt
    opening = field(1, b"<u>be brief<e>")
    for metadata in (
        field(8, opening + field(2, b"<u>") + field(3, b"<e><m>")),
        field(8, opening) + field(17, templates),
    ):
        await (task := await lw.tasks.load(task_bundle(tiny(), tokenizer, ends + metadata)))(
            messages, max_tokens=0
        )
        assert task.latest.prompt == theirs.encode("<u>be brief<e>", add_bos=True) + prompt[1:]


def test_a_litertlm_file_loads_whole_or_not_at_all():
    model = lw.load(data := litertlm(tiny()))
    assert model.file == tiny() and json.loads(model.files["tokenizer.json"]) == json.loads(
        byte_tokenizer().to_str()
    )
    for length in 8, 40, 20_000, len(data) // 2:
        with pytest.raises(lw.LiteRtError, match="cut short"):
            lw.load(data[:length])
    with pytest.raises(lw.UnsupportedError, match="version 2"):
        lw.load(data[:8] + b"\2" + data[9:])


async def test_the_chat_command(task, tmp_path, monkeypatch, capsys):
    for name, data in hub_files().items():
        (tmp_path / name).write_bytes(data)
    messages, answers = [], []
    for content in "Hi", "More":
        messages += [{"role": "user", "content": content}]
        messages += [{"role": "assistant", "content": await task(messages, max_tokens=5)}]
        answers += [messages[-1]["content"]]
    monkeypatch.setattr("sys.stdin", io.StringIO("Hi\n\nMore\n/new\nHi\n" + "long " * 30))
    model = shared("field/models/tiny_llm_int8.tflite")
    command = ["chat", str(model), f"--tokenizer={tmp_path}", "--max-tokens=5", "--local"]
    assert await asyncio.to_thread(main, command) == 1
    out, err = capsys.readouterr()
    for answer in *answers, answers[0]:
        lw.terminal.say(answer)
    assert out == capsys.readouterr().out and err.count("5 tokens") == 3 and "the context is full" in err


async def test_the_chat_command_makes_room(task, tmp_path, monkeypatch, capsys):
    (tmp_path / "tiny.litertlm").write_bytes(litertlm(tiny()))
    questions = [word * 16 for word in ("one", "two", "six")]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(questions)))
    command = ["chat", str(tmp_path / "tiny.litertlm"), "--max-tokens=5", "--system=S", "--local"]
    assert await asyncio.to_thread(main, command) == 0
    out, err = capsys.readouterr()
    for question in questions:
        messages = [{"role": "system", "content": "S"}, {"role": "user", "content": question}]
        lw.terminal.say(await task(messages, max_tokens=5))
    assert out == capsys.readouterr().out and err.count("forgotten the 2 oldest messages") == 2
