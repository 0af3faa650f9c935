"""The tasks of text with the JavaScript tokenizer."""

import json

import pytest
import tokenizers

import check_text
from litewebnn.tasks.text.words import words_of
from litewebnn.tasks.tokenization.files import described, files_of
from support.chat_files import trained
from support.text_models import AWKWARD, check, folder_of

IDS = """
from litewebnn.tasks.tokenization import files, libraries

async def ids(given, texts):
    own = await libraries.tokenizer(files.described(given))
    return [own.encode(text, add_special_tokens=False).ids for text in texts]
"""


@pytest.mark.parametrize("kind", check_text.KINDS)
async def test_the_answers_are_those_of_transformers(python, kind):
    await check(kind, python.page.call)


async def test_the_javascript_tokenizer_gives_the_rust_ones_ids(python):
    sources = [
        "\n".join(["[CLS]", "[SEP]", "[UNK]", "οδυσσευσ", "𠮷", "野", "zoe"]).encode(),
        "\n".join(["<START>", "<UNKNOWN>", "οδυσσευσ", "zoë", "don't", "par", "is"]).encode(),
        trained("unigram", 400, byte_fallback=True),
        folder_of("embedder"),
    ]
    texts = [*AWKWARD, "Paris\x85Paris"]
    for files in map(files_of, sources):
        rust = tokenizers.Tokenizer.from_str(json.dumps(described(files)))
        rust.no_truncation()
        expected = [rust.encode(text, add_special_tokens=False).ids for text in texts]
        assert await python.page.call(IDS, "ids", files, texts) == expected


WORDS = """
from litewebnn.tasks.tokenization import files, libraries

async def words(given, texts):
    own = await libraries.tokenizer(files.described(given))
    return [[*map(list, own.words(text, own.encode(text, False)))] for text in texts]
"""


@pytest.mark.parametrize("kind", check_text.KINDS)
async def test_words_are_those_that_the_rust_tokenizers_offsets_give(python, kind):
    rust = tokenizers.Tokenizer.from_file(str(folder_of(kind) / "tokenizer.json"))
    rust.no_truncation()
    expected = [[*map(list, words_of(x, rust.encode(x, add_special_tokens=False)))] for x in AWKWARD]
    assert await python.page.call(WORDS, "words", files_of(folder_of(kind)), AWKWARD) == expected
