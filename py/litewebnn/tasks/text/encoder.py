"""The tokenizer of a model that reads a whole text, and the special tokens that go around one text or a pair."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from litewebnn.browser import IN_BROWSER
from litewebnn.errors import ArgumentError, BackendError, FileError, ShapeError
from litewebnn.io.options import spelled
from litewebnn.io.packed import SENTENCEPIECE, VOCABULARY, settings
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.spec import Basis, Fact
from litewebnn.tasks.text.roles import embeddings_of
from litewebnn.tasks.text.words import Word, words_of
from litewebnn.tasks.tokenization import files, libraries, vocabularies
from litewebnn.tasks.tokenization.files import FORMATS
from litewebnn.tasks.tokenization.libraries import failing_as

_SPARE_ROWS = 127
"""The most rows beyond the vocabulary. Some models round their table of embeddings up to a multiple of 128."""
_UNREADABLE = "the tokenizer is not one that can be read"


class Slot(NamedTuple):
    """A place in a model's input: for special tokens with these `ids`, or else for the first or the second text."""

    segment: int
    ids: tuple[int, ...] = ()
    text: int | None = None


class TextEncoder:
    """A model's tokenizer. It is checked against the model as it is made, and encodes once it has been loaded."""

    def __init__(self, parts: Parts):
        self._parts, found = parts, parts.files
        if not (format := next((name for name in FORMATS if name in found), None)):
            raise ArgumentError(
                f"the model's file has no vocabulary: pass its vocab.txt as {spelled('tokenizer')},"
                " or its tokenizer.json, or their folder"
            )
        table = embeddings_of(parts.model)
        source = parts.model.source
        delimiter = source.word_delimiter() if source and b"<START>" in found.get(VOCABULARY, b"") else None
        with failing_as(FileError, _UNREADABLE):
            self._described = files.described(found, delimiter)
            model = self._described["model"]
            vocabulary = model["vocab"]
            ids = vocabulary if isinstance(vocabulary, dict) else {x[0]: i for i, x in enumerate(vocabulary)}
            ids = ids | {token["content"]: token["id"] for token in self._described.get("added_tokens", ())}
            count = max(ids.values()) + 1
            if table and not 0 <= table.rows - count <= _SPARE_ROWS:
                raise ShapeError(
                    f"the vocabulary has {count:,} pieces, but the model has embeddings for {table.rows:,}"
                )
            if format == SENTENCEPIECE:
                config = settings(found, "tokenizer_config.json")
                self._described |= _for_encoder(
                    self._described, ids, config, not table or table.rows == count
                )
            self.layouts = _layouts(self._described["post_processor"])
            """The slots for one text, and those for a pair. A tokenizer that takes no pair has none for it."""
            own = settings(found, "config.json").get("pad_token_id")
            usual = next((ids[mark] for mark in ("[PAD]", "<pad>", "<PAD>") if mark in ids), 0)
            self.padding: int = own if isinstance(own, int) and 0 <= own < count else usual
        where = (
            f"you passed {spelled('tokenizer')}"
            if parts.tokenizer is not None
            else "it is packed with the model"
        )
        basis = Basis.OPTION if parts.tokenizer is not None else Basis.METADATA
        self.fact = Fact(f"{model.get('type', 'one')} of {count:,} pieces", basis, where)
        self._own: Any = None

    def description(self) -> dict[str, Any]:
        """What a tokenizer.json would hold. It is large, so `load` drops it, and it is then read again."""
        return (self if self._own is None else TextEncoder(self._parts))._described

    async def load(self) -> None:
        if self._own is None:
            with failing_as(FileError, _UNREADABLE):
                self._own = await libraries.tokenizer(self._described)
            del self._described

    def encode(self, text: str) -> Any:
        """The `ids` and the `tokens` of a text, with no special tokens around them."""
        if self._own is None:
            raise BackendError("the task isn't compiled: await task.compile()")
        with failing_as(ArgumentError, "the tokenizer can't encode that text"):
            return self._own.encode(text, add_special_tokens=False)

    def words(self, text: str, encoding: Any) -> list[Word]:
        """The words of a text, which `encode` has made this encoding of."""
        return self._own.words(text, encoding) if IN_BROWSER else words_of(text, encoding)


def _for_encoder(
    described: Mapping[str, Any], ids: Mapping[str, int], settings: Mapping[str, Any], fills_table: bool
) -> dict[str, Any]:
    """The steps that a SentencePiece model leaves to its user: lowercasing, and the tokens around a text."""
    steps = described["normalizer"]["normalizers"]
    if "[CLS]" in ids and "[SEP]" in ids:  # as ALBERT's, whose text is lowercased and loses its accents
        if settings.get("do_lower_case", vocabularies.is_uncased(ids)):
            steps = [{"type": name} for name in ("NFKD", "StripAccents", "Lowercase")] + steps
        around = vocabularies.bert_processing(ids)
    elif fills_table:
        before = [mark for mark in ("<s>", "<bos>") if mark in ids and settings.get("add_bos_token", True)]
        after = [mark for mark in ("</s>", "<eos>") if mark in ids and settings.get("add_eos_token", True)]
        around = vocabularies.enclosing(before[-1:], after[-1:], ids)
    else:
        raise ArgumentError(
            "the model has more embeddings than the SentencePiece model has pieces, so it may number them another"
            f" way, as XLM-RoBERTa does: pass its tokenizer.json as {spelled('tokenizer')}"
        )
    return {"normalizer": {"type": "Sequence", "normalizers": steps}, "post_processor": around}


def _layouts(processor: Mapping[str, Any] | None) -> tuple[list[Slot], list[Slot]]:
    """The slots for one text and for a pair, as the post-processor of a tokenizer.json has them."""
    first, second = Slot(0, text=0), Slot(1, text=1)
    for step in processor.get("processors", [processor]) if processor else ():
        if step["type"] == "TemplateProcessing":
            single, pair = ([_slot(item, step) for item in step[name]] for name in ("single", "pair"))
            return single, pair
        if step["type"] in ("BertProcessing", "RobertaProcessing"):
            start, end = (Slot(0, (int(step[name][1]),)) for name in ("cls", "sep"))
            is_bert = step["type"] == "BertProcessing"
            rest = [second, Slot(1, end.ids)] if is_bert else [end, Slot(0, text=1), end]
            return [start, first, end], [start, first, end, *rest]
    return [first], [first, second]


def _slot(item: Mapping[str, Any], template: Mapping[str, Any]) -> Slot:
    if special := item.get("SpecialToken"):
        return Slot(
            int(special["type_id"]), tuple(map(int, template["special_tokens"][special["id"]]["ids"]))
        )
    return Slot(int(item["Sequence"]["type_id"]), text=["A", "B"].index(item["Sequence"]["id"]))
