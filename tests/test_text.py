"""The tasks of text, against the stored answers of `transformers` and the offsets of `tokenizers`."""

import json
from collections import namedtuple

import numpy as np
import pytest
import sentencepiece
import tokenizers

import check_text
import litewebnn as lw
from litewebnn.cli import main
from litewebnn.tasks.text.words import words_of
from support.chat_files import trained
from support.shared import shared
from support.text_models import AWKWARD, PIECES, VOCABULARY, check, folder_of, of_any_length
from support.tiny_files import endless, options

Word = namedtuple("Word", "token start end")


def echo(pieces=9, length=8):
    """A model whose vector for a text counts each piece in it."""
    b = lw.GraphBuilder()
    rows = b.gather(b.constant(np.eye(pieces, dtype=np.float32)), b.input("ids", [1, length], "int32"))
    return b.build({"y": b.reduce_sum(rows, axes=[1])})


async def pieces_seen(text, tokenizer, pieces=PIECES, **shape):
    (counts,) = await (await lw.tasks.load(echo(len(pieces), **shape), tokenizer=tokenizer))(text)
    return {piece for piece, count in zip(pieces, counts) if count}


def loaded(kind, **how):
    return lw.tasks.load(folder_of(kind) / "model.tflite", **{"tokenizer": folder_of(kind)} | how)


@pytest.mark.parametrize("kind", check_text.KINDS)
async def test_the_answers_are_those_of_transformers(kind):
    async def call(source, name, *arguments):
        exec(source, scope := {})
        return await scope[name](*arguments)

    await check(kind, call)


@pytest.mark.parametrize("kind", check_text.KINDS)
def test_words_lie_where_the_rust_tokenizer_puts_their_tokens(kind):
    own = tokenizers.Tokenizer.from_file(str(folder_of(kind) / "tokenizer.json"))
    own.no_truncation()
    for text in AWKWARD:
        whole = own.encode(text, add_special_tokens=False)
        words = [Word(*each) for each in words_of(text, whole)]
        assert len(words) >= len(text.split())
        for word, end in zip(words, [*(each.token for each in words[1:]), None]):
            spans = [(a, b) for a, b in whole.offsets[word.token : end] if text[a:b].strip()]
            assert not text[min(spans[0][0], word.start) : max(spans[0][0], word.start)].strip(), (text, word)
            assert word.start < spans[-1][1] <= word.end, (text, word)


async def test_the_settings_beside_a_vocabulary_are_obeyed(tmp_path):
    marks = {"[PAD]", "[CLS]", "[SEP]"}
    assert await pieces_seen("CAFÉS", VOCABULARY) == marks | {"cafe", "##s"}
    (tmp_path / "vocab.txt").write_bytes(VOCABULARY)
    (tmp_path / "tokenizer_config.json").write_text('{"strip_accents": false}')
    assert await pieces_seen("CAFÉS", tmp_path) == marks | {"café", "##s"}


async def test_whole_words_are_parted_by_the_files_own_pattern():
    data = shared("field/tasks/regex_embedder.tflite").read_bytes()
    usual, own = [await lw.tasks.load(each) for each in (data, data.replace(rb"[^\w\']+", rb"[^\w\-]+"))]
    assert usual.kind == "embedding"
    for task, apart, joined in (usual, "good-film", "good'film"), (own, "good'film", "good-film"):
        spaced, first, second = await task(["Good film", apart, joined])
        assert (spaced == first).all() and (spaced != second).any()


async def test_a_sentencepiece_model_gets_its_start_and_end():
    data = trained()
    own = sentencepiece.SentencePieceProcessor(model_proto=data)
    pieces, text = range(own.get_piece_size()), "the quick fox"
    expected = {0, *own.encode(text, add_bos=True, add_eos=True)}
    assert await pieces_seen(text, data, pieces, length=32) == expected
    with pytest.raises(lw.ArgumentError, match="may number them another way"):
        lw.tasks.prepare(echo(len(pieces) + 2), tokenizer=data)


@pytest.mark.parametrize(
    ("tokenizer", "message"),
    [
        (None, "pass its vocab.txt as tokenizer="),
        (VOCABULARY + b"\nmore", "has 10 pieces, but the model has embeddings for 9"),
        (b"cat\ndog", "not a WordPiece vocabulary"),
        (VOCABULARY.decode().encode("utf-16"), "UTF-8"),
        (b'{"model": {"vocab": {"[CLS]": 0, "[SEP]": 1, "[UNK]": 2}}}', "not one that can be read"),
    ],
)
async def test_the_tokenizer_must_be_the_models(tokenizer, message):
    with pytest.raises(lw.Error, match=message):
        await lw.tasks.load(echo(), tokenizer=tokenizer)


def test_inputs_that_nothing_tells_apart_are_a_question():
    b = lw.GraphBuilder()
    ids, *others = (b.input(name, [1, 8], "int32") for name in "abc")
    rows = b.gather(b.constant(np.eye(9, dtype=np.float32)), ids)
    model = b.build({"y": rows * b.cast(others[0] + others[1], "float32").reshape([1, 8, 1])})
    with pytest.raises(lw.ArgumentError, match="roles="):
        lw.tasks.prepare(model, tokenizer=VOCABULARY)
    roles = ("ids", "segments", "mask")
    assert lw.tasks.prepare(model, tokenizer=VOCABULARY, roles=roles).spec.roles == roles


async def test_a_model_with_no_config_is_known_by_its_graph_or_asks():
    def alone(kind, **how):
        return loaded(kind, tokenizer=(folder_of(kind) / "tokenizer.json").read_bytes(), **how)

    assert (await alone("classifier")).kind == "classification"
    assert (await alone("reranker")).spec.family == "reranker"
    for kind, message in ("tagger", "9 tags for each token, but not their names"), ("embedder", "pooling="):
        with pytest.raises(lw.ArgumentError, match=message):
            await alone(kind)
    assert (
        await (await alone("embedder", pooling="mean"))("a") == await (await loaded("embedder"))("a")
    ).all()

    b = lw.GraphBuilder()
    table = b.constant(np.ones((9, 4), np.float32))
    logits = b.matmul(b.gather(table, b.input("ids", [1, 8], "int32")), table.transpose())
    with pytest.raises(lw.ArgumentError, match="masked words"):
        lw.tasks.prepare(b.build({"y": logits}), tokenizer=VOCABULARY)


@pytest.mark.parametrize("end", ["logits", "softmax", "sigmoid"])
async def test_a_long_texts_logits_are_the_mean_of_its_windows(end):
    b = lw.GraphBuilder()
    table = np.zeros((9, 1), np.float32)
    table[4], table[5] = 1, -0.25
    logit = b.reduce_sum(b.gather(b.constant(table), b.input("ids", [1, 8], "int32")), axes=[1])
    logits = b.matmul(logit, b.constant(np.array([[0, 1]], np.float32)))
    output = {"logits": logits, "softmax": logits.softmax(1), "sigmoid": logit.sigmoid()}[end]
    task = await lw.tasks.load(b.build({"y": output}), tokenizer=VOCABULARY, labels=["no", "yes"])
    text = "bad " * 6 + "good " * 3  # its windows have 6 bad, and 3 of each
    assert (await task(text))[0][:2] == ("yes", pytest.approx(1 / (1 + np.exp(-(-1.5 + 2.25) / 2))))
    assert (await task(text, truncate=True))[0][:2] == ("no", pytest.approx(1 / (1 + np.exp(-1.5))))


def test_a_recurrent_classifier_is_known_by_its_files_last_operator():
    file = endless(np.zeros((1, 8), "i"), as_row=True)
    file.graph = file.model.subgraphs[0]
    file.returns(
        *file.operator("SOFTMAX", file.graph.outputs, [file.tensor(shape=[1, 8])], options("Softmax", beta=1))
    )
    spec = lw.tasks.prepare(file.bytes(), tokenizer=VOCABULARY).spec
    assert (spec.kind, spec.scores) == ("classification", "probabilities")


@pytest.mark.parametrize(
    "end", [lambda y: y.softmax(1).log(), lambda y: y - y.exp().reduce_sum(axes=[1]).log()]
)
def test_the_logarithm_of_a_softmax_is_no_embedding(end):
    b = lw.GraphBuilder()
    rows = b.gather(b.constant(np.eye(9, dtype=np.float32)), b.input("ids", [1, 8], "int32"))
    logits = b.reduce_sum(rows, axes=[1]) @ np.eye(9, 3, dtype=np.float32)
    assert lw.tasks.kind_of(b.build({"y": end(logits)})) == "classification"


async def test_lists_and_pairs():
    task, passages = await loaded("reranker"), ["in Paris", "a film"]
    singly = [await task("Where?", pair=passage) for passage in passages]
    assert singly[0] != singly[1] and singly[0] == await task("Where?", passages[0]) != await task("Where?")
    assert singly == await task("Where?", pair=passages) == await task(["Where?"] * 2, pair=passages)
    assert await task(passages) == [await task(passage) for passage in passages]
    with pytest.raises(lw.ArgumentError, match="3 texts, but pair= has 2"):
        await task([*"abc"], pair=passages)
    for kind in "embedder", "tagger":
        with pytest.raises(lw.ArgumentError, match="takes no pair"):
            await (await loaded(kind))("a", "b")


async def test_entities_show_themselves():
    b = lw.GraphBuilder()
    tags = np.eye(4, dtype=np.float32)[[0, 0, 0, 0, 1, 2, 3, 0, 0]]
    model = b.build({"y": b.gather(b.constant(tags * 50), b.input("ids", [1, 8], "int32")).softmax(2)})
    task = await lw.tasks.load(model, tokenizer=VOCABULARY, labels=["O", "B-X", "I-X", "S-Y"])
    found = await task("😀 <b> Good bads good Cafés café")
    spans = [("X", "Good bads"), ("X", "good"), ("Y", "Cafés"), ("Y", "café")]
    assert [(each.label, found.text[each.start : each.end]) for each in found] == spans
    assert str(found).startswith("1.000  X 'Good bads' at 6 to 15\n")
    assert "&lt;b&gt; <mark" in found._repr_html_() and found.to_dict()["found"][2]["text"] == "Cafés"


@pytest.mark.parametrize(("words", "length"), [(0, 16), (30, 32), (31, 48), (300, 512)])
async def test_a_model_of_any_length_is_padded_only_under_a_mask(words, length, tmp_path):
    for has_mask, places in (True, length), (False, words + 2):
        task = await lw.tasks.load(of_any_length(has_mask), tokenizer=VOCABULARY, kind="embedding")
        (vector,) = await task("good " * words)
        expected = [0, 0, 1, 1, words, 0, 0, 0, 0, places * (words + 2)]
        np.testing.assert_allclose(vector / vector[2], expected, rtol=1e-5)
    with pytest.raises(lw.UnsupportedError, match="no mask"):
        task.export(tmp_path)


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [("mean", [1, 1, 2]), ("max", [1, 1, 1]), ("cls", [1, 0, 0]), ("last", [0, 1, 0])],
)
async def test_no_pooling_sees_the_padding(pooling, expected):
    task = await lw.tasks.load(of_any_length(), tokenizer=VOCABULARY, kind="embedding", pooling=pooling)
    (vector,) = await task("good good")
    np.testing.assert_allclose(vector[:5] / vector[:5].max() * max(expected), [0, 0, *expected], rtol=1e-5)


async def test_an_entity_may_span_many_windows():
    b = lw.GraphBuilder()
    tags = np.eye(3, dtype=np.float32)[[0, 0, 0, 0, 1, 2, 0, 0, 0]] * [1, 2, 3]
    model = b.build({"y": b.gather(b.constant(np.float32(tags)), b.input("ids", [1, 8], "int32")).softmax(2)})
    task = await lw.tasks.load(model, tokenizer=VOCABULARY, labels=["O", "B-X", "I-X"])
    first, later = (1 / (1 + 2 * np.exp(-logit)) for logit in (2, 3))
    for before in range(6):
        long, short = await task("cafe " * before + "good" + " bads" * 9 + " good")
        assert long == (
            "X",
            pytest.approx((first + 9 * later) / 10),
            "good" + " bads" * 9,
            5 * before,
            5 * before + 49,
        )
        assert short[1:3] == (pytest.approx(first), "good")
    assert await task("") == []


def test_run_takes_a_text(capsys):
    folder = folder_of("reranker")
    case = json.loads((folder / "expected.json").read_text())[0]
    texts = ["--text", case["query"], "--pair", case["text"]]
    assert not main(["run", "--local", f"{folder}/model.tflite", "--tokenizer", str(folder), *texts])
    assert f"{case['answer']['LABEL_0']:.3f}  LABEL_0" in capsys.readouterr().out
