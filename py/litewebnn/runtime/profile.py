"""Where a run's time goes."""

from typing import NamedTuple

from litewebnn.backends.timing import Times

_SHOWN = 20


class Timing(NamedTuple):
    """The mean time of the smallest piece of work that a backend can time, with the nodes that are fused into it."""

    backend: str
    work: str
    ms: float


class Profile(tuple[Timing, ...]):
    """Entries in the order that they ran. Printing it shows the slowest."""

    @classmethod
    def of(cls, times: Times, runs: int) -> "Profile":
        return cls(Timing(place, work, seconds * 1000 / runs) for (_, place, work), seconds in times.items())

    def __repr__(self) -> str:
        slowest = sorted(self, key=lambda entry: -entry.ms)
        lines = [f"{ms:8.2f} ms  {backend:5}  {work}" for backend, work, ms in slowest[:_SHOWN]]
        if rest := slowest[_SHOWN:]:
            lines.append(f"{sum(entry.ms for entry in rest):8.2f} ms  {len(rest)} more")
        return "\n".join([*lines, f"{sum(entry.ms for entry in self):8.2f} ms  in all"])
