"""What a user asks of a compile."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import get_args

from litewebnn.backends import AUTOMATIC, BACKENDS, TITLES
from litewebnn.backends.protocol import Backend, DeviceKind, Layout, Options
from litewebnn.errors import ArgumentError

Choice = str | Sequence[str]
"""The name of a backend, a list of them to try in order, or "auto"."""

CHOICES = ("auto", *TITLES)


@dataclass(frozen=True)
class Settings:
    """Each of `backends` gets what those before it leave."""

    backends: tuple[Backend, ...]
    options: Options = field(default_factory=Options)
    by_cost: bool = False
    """Whether a backend is passed over where a later one is known to be better."""
    barred: dict[str, str] = field(default_factory=dict)
    """The backends that get no graph, by name, each with why. All the compiles of a session share this one dict."""
    is_crowded: bool = False
    """Whether the same graph at other shapes holds much memory already."""

    @classmethod
    def checked(
        cls,
        backend: Choice,
        device: DeviceKind | None = None,
        layout: Layout = "preferred",
        threads: int | None = None,
    ) -> "Settings":
        _check("device", device, (*get_args(DeviceKind), None))
        _check("layout", layout, get_args(Layout))
        if threads is not None and (
            not isinstance(threads, Integral) or isinstance(threads, bool) or threads < 1
        ):
            raise ArgumentError(f"threads must be an integer of 1 or more, not {threads!r}")
        if not isinstance(backend, list | tuple):
            _check("backend", backend, CHOICES)
        elif not backend or any(not isinstance(name, str) or name not in TITLES for name in backend):
            raise ArgumentError(f"a list of backends must have some of {list(TITLES)}, not {backend!r}")
        names = (
            AUTOMATIC
            if backend == "auto"
            else dict.fromkeys([backend] if isinstance(backend, str) else backend)
        )
        backends = tuple(each for name in names for each in BACKENDS if each.name == name)
        return cls(backends, Options(device, layout, threads and int(threads)), by_cost=backend == "auto")

    def never_waiting(self, why: str) -> "Settings":
        return replace(self, options=self.options._replace(cannot_wait=why))

    def crowded_if(self, is_crowded: bool) -> "Settings":
        return replace(self, is_crowded=True) if is_crowded else self

    def barring(self, reasons: Mapping[str, str]) -> "Settings":
        """Settings for one compile, which has to do without some more backends."""
        return replace(self, barred={**self.barred, **reasons})


def _check(name: str, value: object, choices: Sequence[object]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise ArgumentError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
