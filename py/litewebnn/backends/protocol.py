"""What a backend is. It lowers and plans with no browser; its device loads plans and runs them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from litewebnn.backends.plan import Plan
from litewebnn.graph import Array, Dims, Graph, Node
from litewebnn.io.resident import Resident, Value

DeviceKind = Literal["cpu", "gpu", "npu"]
Layout = Literal["preferred", "declared"]


class Options(NamedTuple):
    device: DeviceKind | None = None
    layout: Layout = "preferred"
    threads: int | None = None
    cannot_wait: str = ""
    """Why Python can't be suspended, if it can't."""


class Threads(NamedTuple):
    """How many of our own threads a device works on, and how to get more if it could use them."""

    number: int = 1
    advice: str = ""


class Executable(Protocol):
    """A plan on a device. It is freed there when the last reference to it goes."""

    @property
    def size(self) -> int:
        """The bytes that loading it took, beside the weights that were there already."""

    async def run(
        self, inputs: Sequence[Value], keep: Collection[int], donated: Collection[int]
    ) -> list[Value]:
        """The outputs, each in memory of its own. Those whose places are in `keep` may stay on the device.

        The resident inputs whose places are in `donated` may be overwritten, but only by a run that succeeds.
        """


class Callee(NamedTuple):
    """An executable that is all of a model with no state."""

    executable: Executable
    inputs: Sequence[int]
    """The place among the model's inputs of each of its own."""


@runtime_checkable
class Taker(Protocol):
    """An executable that reads a resident input where it lies, and can make one without waiting."""

    def take(self, array: Array) -> Resident: ...


class Device(Protocol):
    """There is one of each kind in a page, and sessions share it."""

    @property
    def target(self) -> Any:
        """What it can do, as data for its backend."""

    @property
    def threads(self) -> Threads: ...

    @property
    def caveat(self) -> str:
        """What a reader of its times must know, if anything."""

    async def load(self, plan: Plan) -> Executable: ...

    async def hold(self, array: Array) -> Value:
        """An array of numbers in the form in which many runs take it at no cost."""


class Backend(ABC):
    name: str
    """What users ask for it by, and what its nodes count as. The kernels go by NumPy's name."""
    title: str
    """That name in a sentence."""
    is_remote = False
    """Whether a run leaves this thread. Python then has to be suspended, and any run takes some tenths of a ms."""
    is_automatic = True
    """Whether "auto" tries it for any graph. If not, a report counts its nodes only where it has some."""
    copies_weights = False
    """Whether each graph on its device has a copy of its own of the weights."""

    @abstractmethod
    async def open(self, options: Options) -> Device:
        """The device, or a `BackendError` that says why there is none."""

    @abstractmethod
    def lower(self, graph: Graph, target: Any, options: Options) -> tuple[Graph, dict[Node, str]]:
        """A simplified graph in the operators that suit it, and why it leaves each node that it can't run."""

    @abstractmethod
    def plan(self, graph: Graph, target: Any) -> Plan:
        """For a part of a lowered graph. Its inputs are all read, and its outputs are distinct results."""

    def usual_target(self) -> Any:
        """The target to expect where there is no browser to ask, or a `BackendError` if there is usually no device."""
        return None

    async def narrowed(self, target: Any, refused: Sequence[Graph], options: Options) -> Any | None:
        """After a device has refused to load one of these graphs: a target that leaves the nodes at fault."""
        return None

    def trains_slower_than_threads(self, target: Any, options: Options) -> bool:
        """Whether the kernels, on several threads, take less time over convolutions and LSTMs whose weights change."""
        return False

    def take_picture(self, picture: Any, shape: Dims) -> Resident | None:
        """One of the browser's pictures as RGBA pixels of `shape`, if its open device can take them without Python."""
        return None

    def widens_weights(self, options: Options) -> bool:
        """Whether its device would hold integer weights as floats, and multiply them no faster than the kernels."""
        return False
