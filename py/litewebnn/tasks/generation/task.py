"""The task, and the loop that writes a reply."""

import time
import weakref
from asyncio import CancelledError
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from litewebnn.errors import ArgumentError, BackendError, LimitError, RangeError
from litewebnn.runtime.report import Report
from litewebnn.tasks.generation import conventions
from litewebnn.tasks.generation.conventions import Token
from litewebnn.tasks.generation.network import Network
from litewebnn.tasks.generation.pieces import Pieces
from litewebnn.tasks.generation.sampling import MAX_TOKENS, Sampling
from litewebnn.tasks.generation.signatures import Rules, Signatures
from litewebnn.tasks.generation.template import Messages
from litewebnn.tasks.generation.tokenizer import Tokenizer
from litewebnn.tasks.parts import Parts
from litewebnn.tasks.ports import is_language_model
from litewebnn.tasks.spec import Basis, Reading
from litewebnn.tasks.task import Task
from litewebnn.tasks.tokenization.files import merged

if TYPE_CHECKING:
    from litewebnn.export.writer import Writer

Prompt = str | Messages | Sequence[int]
Ending = Literal["stop", "length", "context", "cancelled"]


class Reply:
    """A model's answer. `async for` gives its pieces as they are made: strings, or ids for a prompt of ids."""

    def __init__(self, write: Callable[["Reply"], AsyncIterator[Any]]):
        self.prompt: list[int] = []
        """The ids that the reply follows."""
        self.dropped = 0
        """How many of the chat's messages `truncate` left out, from the user's first one on."""
        self.ids: list[int] = []
        """The new ids so far, without a stop token."""
        self.ended: Ending | None = None
        """Why the reply is over: a stop token or text, `max_tokens`, a full context, or `cancel`."""
        self._first = self._latest = 0.0
        self._pieces = write(weakref.proxy(self))  # no cycle, so a reply that is given up is freed at once

    @property
    def tokens_per_second(self) -> float:
        """The rate from the first token on, so the time to read the prompt doesn't count."""
        return (len(self.ids) - 1) / (self._latest - self._first) if self._latest > self._first else 0.0

    def cancel(self) -> None:
        """End the reply before its next token, even while it reads the prompt. The cache keeps what was read."""
        self.ended = self.ended or "cancelled"

    async def aclose(self) -> None:
        self.cancel()

    def _add(self, id: int) -> None:
        self._latest = time.perf_counter()
        self._first = self._first if self.ids else self._latest
        self.ids.append(id)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._pieces)
        except CancelledError:
            self.cancel()
            raise


class Generator(Task):
    """A language model. Its cache outlasts a call, so the next one reads only the part of its prompt that is new."""

    kind, takes = "generation", "text"

    def __init__(self, parts: Parts, reading: Reading):
        super().__init__(parts, reading)
        if parts.signature is not None:
            raise ArgumentError(
                "a language model chooses among its signatures by itself: leave out signature="
            )
        self._signatures = Signatures(parts.model)
        self._network = Network(self._signatures, {})
        self._files = merged(parts.files, parts.tokenizer)
        self._rules = conventions.read(self._files)
        self.tokenizer: Tokenizer | None = None
        self.context = self._signatures.rules.context
        """The most tokens that the model can read."""
        self.latest: Reply | None = None
        """The reply that was last asked for. Its `ended` tells whether a call's answer is whole."""

    @classmethod
    def readings(cls, parts: Parts) -> list[Reading]:
        evidence = "its signature 'decode' takes tokens and their positions"
        return [Reading(cls.kind, None, Basis.SHAPES, evidence)] if is_language_model(parts.model) else []

    async def compile(self, **options: Any) -> Self:
        self.tokenizer = self.tokenizer or await Tokenizer.of(self._files, self._rules)
        await (network := Network(self._signatures, options)).session(1)
        await self.close()
        self._network = network
        return self

    def add_to(self, writer: "Writer") -> None:
        from litewebnn.tasks.generation.exporting import add_chat  # a page's wheel doesn't have it

        add_chat(writer, self.spec, self._signatures, self._rules, self._files)

    @property
    def report(self) -> Report:
        return Report.total([session.report for session in self._network.sessions.values()])

    async def close(self) -> None:
        await self._network.close()

    async def __call__(self, prompt: Prompt, /, **options: Any) -> Any:
        """The text after a string or chat messages, or the ids after ids. Options are as for `stream`."""
        pieces = [piece async for piece in self.stream(prompt, **options)]
        return pieces if _are_ids(prompt) else "".join(pieces)

    def stream(
        self,
        prompt: Prompt,
        /,
        *,
        max_tokens: int | None = None,
        temperature: float = 0,
        top_k: int | None = 50,
        top_p: float = 1,
        repetition_penalty: float = 1,
        seed: int | None = None,
        stop: Token | Sequence[Token] = (),
        raw: bool = False,
        truncate: bool = False,
    ) -> Reply:
        """The reply, piece by piece. Temperature 0 is greedy.

        A string is a user's message if the model has a chat template, unless it is `raw`. `stop` adds ids or texts
        to the model's own stop tokens. `truncate` leaves out a chat's oldest turns to make room for the reply.
        """
        if not self._network.sessions:
            raise BackendError("the task isn't compiled, or is closed: await task.compile()")
        MAX_TOKENS.checked(max_tokens)
        sampling = Sampling.checked(temperature, top_k, top_p, seed, repetition_penalty)
        stops = [*self._rules.stops, *_listed(stop)]
        if tokenizer := self.tokenizer:
            stops = [*map(tokenizer.stop, stops)]
        texts = [each for each in stops if isinstance(each, str) and each]
        network = self._network  # the task holds its latest reply, which mustn't hold the task in turn

        async def of_ids(reply: Reply) -> AsyncIterator[int]:
            async for id in _written(network, reply, sampling, stops, max_tokens):
                yield id

        async def of_text(reply: Reply) -> AsyncIterator[str]:
            assert tokenizer
            if isinstance(asked, str):
                reply.prompt = tokenizer.encode(asked)
            elif truncate:
                reply.prompt, reply.dropped = await _truncated(tokenizer, asked, network.rules)
            else:
                reply.prompt = await tokenizer.prompt(asked)
            pieces = Pieces(tokenizer.decode, reply.prompt, texts)
            async for id in of_ids(reply):
                if piece := pieces.add(id):
                    yield piece
                if pieces.has_stopped:
                    reply.ended = "stop"
                    return
            if reply.ended != "cancelled" and (rest := pieces.rest()):
                yield rest

        if _are_ids(prompt):
            if set(_listed(stop)) & set(texts):
                raise ArgumentError("for a prompt of ids, stop takes ids")
            self.latest = Reply(of_ids)
            self.latest.prompt = np.asarray(prompt).tolist()
            return self.latest
        asked = _checked(prompt)
        if not tokenizer:
            raise ArgumentError(
                "this model has no tokenizer: load it with tokenizer=, or give it a list of ids"
            )
        if isinstance(asked, str) and tokenizer.chats and not raw:
            asked = [{"role": "user", "content": asked}]
        self.latest = Reply(of_text)
        return self.latest


async def _truncated(tokenizer: Tokenizer, messages: Messages, rules: Rules) -> tuple[list[int], int]:
    """A prompt that leaves room for a reply, and the number of messages that were dropped for that.

    A turn starts at a user's message. The last turn stays, and so does whatever is before the first. Once a turn is
    dropped, the model has to read all the later ones again, so enough are dropped at once to last for a while.
    """
    prompt, dropped = await tokenizer.prompt(messages), 0
    if len(prompt) <= rules.truncate_above * rules.context:
        return prompt, dropped
    turns = [i for i, message in enumerate(messages) if message["role"] == "user"]
    for turn in turns[1:]:
        prompt, dropped = await tokenizer.prompt([*messages[: turns[0]], *messages[turn:]]), turn - turns[0]
        if len(prompt) <= rules.truncate_to * rules.context:
            break
    return prompt, dropped


async def _written(
    network: Network, reply: Reply, sampling: Sampling, stops: Sequence[Token], max_tokens: int | None
) -> AsyncIterator[int]:
    ids, context, size = reply.prompt.copy(), network.rules.context, network.rules.vocabulary
    if not ids:
        raise ArgumentError("the prompt is empty")
    if len(ids) > context:
        raise LimitError(f"the context is full: it holds {context:,} tokens, and the prompt has {len(ids):,}")
    if strays := [id for id in ids if not 0 <= id < size]:
        raise RangeError(f"the prompt has the id {strays[0]:,}, but the model knows {size:,} tokens")
    while not reply.ended:
        if len(reply.ids) == max_tokens:
            reply.ended = "length"
        elif len(ids) > context:
            reply.ended = "context"
        elif (id := await network.next_id(ids, sampling, len(reply.ids), lambda: not reply.ended)) is None:
            return
        elif id in stops:
            reply.ended = "stop"
        else:
            ids.append(id)
            reply._add(id)
            yield id


def _are_ids(prompt: object) -> bool:
    if isinstance(prompt, np.ndarray):
        return prompt.ndim == 1 and prompt.dtype.kind in "iu"
    return isinstance(prompt, list | tuple | range) and all(isinstance(each, Integral) for each in prompt)


def _checked(prompt: Any) -> str | Messages:
    def is_message(each: object) -> bool:
        return isinstance(each, Mapping) and all(
            isinstance(each.get(key), str) for key in ("role", "content")
        )

    if isinstance(prompt, str):
        return prompt
    if not (isinstance(prompt, Sequence) and all(map(is_message, prompt))):
        raise ArgumentError(
            f"a prompt is a string, a list of ids, or a list of dicts with 'role' and 'content', not {prompt!r:.60}"
        )
    return [*map(dict, prompt)]


def _listed(stop: Any) -> list[Token]:
    stops = [*stop] if isinstance(stop, list | tuple | set) else [stop]
    if not all(isinstance(each, Integral | str) for each in stops):
        raise ArgumentError(f"stop takes ids or texts, not {stop!r:.60}")
    return stops
