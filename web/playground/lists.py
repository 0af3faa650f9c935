"""The visitor's labels and vocabulary. Like pictures, they outlast a model, and wait for one that takes them."""

from typing import Any

import media

from litewebnn.io.labels import parse_labels
from litewebnn.io.packed import SETTINGS
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.tokenization.files import merged
from runner import read


class Lists:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        """The "labels" and the "tokenizer", as `Parts` has them."""
        self.names: dict[str, str] = {}
        """The file that each came from."""
        self.spare: set[str] = set()
        """Those that the current model doesn't get."""
        self.are_labels_inherited = False
        """Whether the labels were given to an earlier model, and so may not fit this one."""

    def added_to(self, parts: Parts) -> Parts:
        return parts._replace(**{kind: x for kind, x in self.values.items() if kind not in self.spare})

    async def give_labels(self, file: Any) -> None:
        self._put("labels", await read(file, parse_labels), file.name)
        self.are_labels_inherited = False

    async def give_vocabulary(self, file: Any) -> None:
        """A tokenizer, or a file of settings from its folder. A dropped file has lost the name of its own folder."""
        data = await read(file, bytes)
        name = (
            "1_Pooling/config.json" if file.name == "config.json" and b"pooling_mode" in data else file.name
        )
        if name == "config.json" and b"id2label" in data and self.are_labels_inherited:
            self.spare.add("labels")  # the model has its own
        if "tokenizer" in self.spare:
            self.remove("tokenizer")
        files = merged(self.values.get("tokenizer", {}), {name: data} if name in SETTINGS else data)
        self._put(
            "tokenizer", files, self.names.get("tokenizer", file.name) if name in SETTINGS else file.name
        )

    def remove(self, kind: str) -> None:
        self.values.pop(kind, None)
        self.names.pop(kind, None)
        self.spare.discard(kind)

    def pass_on(self, old: Parts, new: Parts) -> None:
        """Go from one model to the next. What the new one has in its own file comes first."""
        if media.needs_vocabulary(old) and "tokenizer" not in self.spare:
            self.remove("tokenizer")  # it was that model's, and would spell the next one's text wrongly
        has_own = {"labels": bool(new.model.labels), "tokenizer": not media.needs_vocabulary(new)}
        self.spare = {kind for kind in self.values if has_own[kind]}
        self.are_labels_inherited = True

    def described(self) -> list[dict[str, str]]:
        def line(kind: str, name: str) -> str:
            what = f"{len(self.values[kind])} labels" if kind == "labels" else "The vocabulary"
            return f"{what} from {name}{', kept for another model' if kind in self.spare else ''}."

        return [{"kind": kind, "text": line(kind, name)} for kind, name in self.names.items()]

    def _put(self, kind: str, value: Any, name: str) -> None:
        self.remove(kind)
        if value:
            self.values[kind], self.names[kind] = value, name
