"""Reads and checks an ONNX file. Weights stay views of it, and each call of a local function becomes its body."""

from collections import ChainMap, Counter
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

from litewebnn import limits
from litewebnn.errors import LiteRtError, located
from litewebnn.graph import constant
from litewebnn.io.protobuf import Bytes, Message
from litewebnn.onnx import control, tensors
from litewebnn.onnx.file import NEWEST_OPSET, OLDEST_OPSET, File, OnnxGraph, OnnxOperator, OnnxTensor, Port

# The numbers of the fields, as onnx.proto has them.
GRAPH, _OPSETS, METADATA, FUNCTIONS = 7, 8, 14, 25  # of a model
NODES, INITIALIZERS, _INPUTS, OUTPUTS, _SPARSE_INITIALIZERS = 1, 5, 11, 12, 15  # of a graph
_READS, _WRITES, _OP_TYPE, ATTRIBUTES, _DOMAIN, _OVERLOAD = 1, 2, 4, 5, 7, 8  # of a node
TENSOR, SUBGRAPH, _TYPE, _REFERENCE = 5, 6, 20, 21  # of an attribute
_TAKES, _GIVES, BODY, _OWN_OPSETS, _OWN_DOMAIN, _DEFAULTS, _OWN_OVERLOAD = (
    4,
    5,
    7,
    9,
    10,
    11,
    13,
)  # of a function

_PREDICATES = frozenset("And Or Xor Not Equal Greater GreaterOrEqual Less LessOrEqual IsNaN IsInf".split())
_KEEPING_TYPES = frozenset(
    "Reshape Flatten Squeeze Unsqueeze Transpose Concat Split Slice Expand Tile Pad Trilu Compress ReduceMax ReduceMin"
    " Gather GatherElements GatherND ScatterElements ScatterND".split()
)
_LITERALS = {"value_float": "FLOAT", "value_floats": "FLOAT", "value_int": "INT64", "value_ints": "INT64"}


class _Context(NamedTuple):
    """Where a node stands: the tensors by name, the opset, and the attributes that its function was called with."""

    scope: MutableMapping[str, OnnxTensor | None]
    opset: int
    arguments: Mapping[str, Any] = {}
    depth: int = 0


class _Undefined(LiteRtError):
    def __init__(self, name: str):
        super().__init__(f"nothing makes the tensor {name!r}")
        self.name = name


def read(data: Bytes, beside: Mapping[str, bytes] = {}) -> File:
    """`beside` has the files of weights. Without all of `weight_files`, the result only tells which those are."""
    limits.check("the file's bytes", len(data), limits.FILE_BYTES)
    try:
        model = Message(data)
    except LiteRtError:
        raise LiteRtError("this is not a whole ONNX model: it is cut short or damaged") from None
    if GRAPH not in model or _OPSETS not in model:
        raise LiteRtError(
            f"this is not a whole ONNX model: it has no {'opset' if GRAPH in model else 'graph'}"
        )
    try:
        return _Reader(model, beside).file()
    except _Undefined as error:
        raise LiteRtError(str(error)) from None


class _Reader:
    def __init__(self, model: Message, beside: Mapping[str, bytes]):
        self._model, self._beside = model, beside
        self._functions = {
            (_qualified(each.text(_OWN_DOMAIN), each.text(1)), each.text(_OWN_OVERLOAD)): each
            for each in model.messages(FUNCTIONS)
        }
        self._counts, self._read = Counter[str](), 0
        self._lacks, self._weight_files = dict[str, None](), dict[str, None]()

    def file(self) -> File:
        main = self._model.message(GRAPH)
        named: dict[str, OnnxTensor | None] = {}
        graph = self._graph(main, _Context(named, self._opset(self._model.messages(_OPSETS), NEWEST_OPSET)))
        declared = {port.name: port for port in map(_port, main.messages(_INPUTS))}
        inputs = [declared[tensor.name] for tensor in graph.inputs]
        outputs = [
            port._replace(kind=port.kind or ("BOOL" if tensor.kind == "BOOL" else None))
            for port, tensor in zip(map(_port, main.messages(OUTPUTS)), graph.outputs)
        ]
        if untyped := [port.name for port in inputs if not port.kind]:
            raise LiteRtError(f"the input {untyped[0]!r} has no type")
        kinds = {port.kind for port in (*inputs, *outputs) if port.kind and port.kind not in tensors.PLAIN}
        lacks = [*self._lacks, *(f"inputs or outputs of type {kind}" for kind in sorted(kinds))]
        metadata = {entry.text(1): entry.data(2) for entry in self._model.messages(METADATA)}
        return File(graph, inputs, outputs, named, metadata, self._counts, lacks, [*self._weight_files])

    def _opset(self, imports: Sequence[Message], usual: int) -> int:
        opset = next((each.number(2) for each in imports if each.text(1) in ("", "ai.onnx")), usual)
        if not OLDEST_OPSET <= opset <= NEWEST_OPSET:
            self._lacks[f"opset {opset} (it reads {OLDEST_OPSET} to {NEWEST_OPSET})"] = None
        return opset

    def _graph(self, graph: Message, outer: _Context) -> OnnxGraph:
        if _SPARSE_INITIALIZERS in graph:
            self._lacks["sparse weights"] = None
        sparse = (each.message(1).text(tensors.NAME) for each in graph.messages(_SPARSE_INITIALIZERS))
        own: dict[str, OnnxTensor | None] = {name: OnnxTensor(name) for name in sparse}
        own |= {tensor.name: tensor for tensor in map(self._tensor, graph.messages(INITIALIZERS))}
        inputs = [
            OnnxTensor(*port[:2]) for port in map(_port, graph.messages(_INPUTS)) if port.name not in own
        ]
        own |= {tensor.name: tensor for tensor in inputs}
        context = outer._replace(
            scope=ChainMap({}, outer.scope) if outer.depth else outer.scope, depth=outer.depth + 1
        )
        context.scope.update(own)
        operators = self._operators(graph.messages(NODES), context)
        names = (output.text(1) for output in graph.messages(OUTPUTS))
        return OnnxGraph(inputs, [_present(name, context) for name in names], operators)

    def _operators(self, nodes: list[Message], context: _Context) -> list[OnnxOperator]:
        """The nodes in an order that runs. Some exporters write a node before one that it reads."""
        limits.check("the nesting of graphs and functions", context.depth, limits.NESTING)
        operators, waiting, done = [], nodes[::-1], set[Message]()
        makers: dict[str, Message] | None = None
        while waiting:
            if (node := waiting.pop()) in done:
                continue
            try:
                operators += self._node(node, context)
                done.add(node)
            except _Undefined as error:
                if makers is None:
                    makers = {name: each for each in nodes for name in each.texts(_WRITES)}
                if error.name not in makers:
                    raise
                waiting += node, makers.pop(error.name)
        return operators

    def _node(self, node: Message, context: _Context) -> list[OnnxOperator]:
        self._read += 1
        limits.check("the operators", self._read, limits.OPERATORS)
        kind, names = _qualified(node.text(_DOMAIN), node.text(_OP_TYPE)), node.texts(_WRITES)
        inputs = [_named(name, context) if name else None for name in node.texts(_READS)]
        attributes = self._attributes(node.messages(ATTRIBUTES), context)
        while names and not names[-1]:
            names.pop()
        while inputs and not inputs[-1]:
            inputs.pop()
        operators: list[OnnxOperator] = []
        outputs: Sequence[OnnxTensor | None]
        if function := self._functions.get((kind, node.text(_OVERLOAD))):
            operators, outputs = self._call(function, inputs, attributes, context)
        elif kind == "Identity":
            outputs = inputs
        elif kind == "Constant":
            outputs = [self._constant(*attribute) for attribute in attributes.items()]
        else:
            outputs = made = [OnnxTensor(name, _kind_made(kind, inputs, attributes)) for name in names]
            label = f"{kind} {names[0]}" if names else kind
            operators = control.spelled(OnnxOperator(kind, inputs, made, attributes, label, context.opset))
        if len(outputs) < len(names):
            raise LiteRtError(f"{kind} {names[0]!r} gives {len(outputs)} outputs, but names {len(names)}")
        context.scope.update(zip(names, outputs))
        self._counts[kind] += 1
        return operators

    def _call(
        self,
        function: Message,
        inputs: Sequence[OnnxTensor | None],
        given: Mapping[str, Any],
        outer: _Context,
    ) -> tuple[list[OnnxOperator], list[OnnxTensor | None]]:
        names = function.texts(_TAKES)
        context = _Context(
            dict.fromkeys(names) | dict(zip(names, inputs)),
            self._opset(function.messages(_OWN_OPSETS), outer.opset),
            {**self._attributes(function.messages(_DEFAULTS), outer), **given},
            outer.depth + 1,
        )
        operators = self._operators(function.messages(BODY), context)
        return operators, [_named(name, context) for name in function.texts(_GIVES)]

    def _attributes(self, attributes: Sequence[Message], context: _Context) -> dict[str, Any]:
        found = {}
        for attribute in attributes:
            if _REFERENCE not in attribute:
                found[attribute.text(1)] = self._value(attribute, context)
            elif (name := attribute.text(_REFERENCE)) in context.arguments:
                found[attribute.text(1)] = context.arguments[name]
        return found

    def _value(self, attribute: Message, context: _Context) -> Any:
        match attribute.number(_TYPE):
            case 1:
                return attribute.real(2)
            case 2:
                return attribute.number(3)
            case 3:
                return attribute.text(4)
            case 4:
                return self._tensor(attribute.message(TENSOR))
            case 5:
                return self._graph(attribute.message(SUBGRAPH), context)
            case 6 if len(floats := attribute.joined(7)) % 4 == 0:
                return memoryview(floats).cast("f").tolist()
            case 7:
                return attribute.numbers(8)
            case 8:
                return attribute.texts(9)
        self._lacks[f"the kind of value that the attribute {attribute.text(1)!r} has"] = None
        return None

    def _tensor(self, message: Message) -> OnnxTensor:
        tensor = OnnxTensor(message.text(tensors.NAME), kind := tensors.kind_in(message))
        if (location := tensors.location_of(message)) is not None:
            self._weight_files[location] = None
        if not tensors.is_readable(kind):
            self._lacks[f"tensors of type {kind}"] = None
        elif location is None or location in self._beside:
            with located(f"the tensor {tensor.name!r}"):
                tensor.value = tensors.decoded(message, self._beside)
        return tensor

    def _constant(self, attribute: str, value: Any) -> OnnxTensor:
        if isinstance(value, OnnxTensor):
            return value
        items = value if isinstance(value, list) else [value]
        if (kind := _LITERALS.get(attribute)) and all(
            type(x) is (int if kind == "INT64" else float) for x in items
        ):
            return OnnxTensor("", kind, constant(value, tensors.PLAIN[kind]))
        self._lacks[f"constants that are a {attribute}"] = None
        return OnnxTensor()


def _qualified(domain: str, name: str) -> str:
    return name if domain in ("", "ai.onnx") else f"{domain}.{name}"


def _named(name: str, context: _Context) -> OnnxTensor | None:
    """A tensor, or None for an input that a function's caller has left out."""
    try:
        return context.scope[name]
    except KeyError:
        raise _Undefined(name) from None


def _present(name: str, context: _Context) -> OnnxTensor:
    if not (tensor := _named(name, context)):
        raise LiteRtError(f"the output {name!r} is an absent input")
    return tensor


def _kind_made(kind: str, inputs: Sequence[OnnxTensor | None], attributes: Mapping[str, Any]) -> str | None:
    """The kind of an operator's results if they are bools, which a graph can't tell from uint8."""
    if kind in _PREDICATES or (kind == "Cast" and attributes.get("to") == tensors.KINDS.index("BOOL")):
        return "BOOL"
    sources = {"ConstantOfShape": [attributes.get("value")], "Where": inputs[1:], "CastLike": inputs[1:]}
    source = next(iter(inputs if kind in _KEEPING_TYPES else sources.get(kind, ())), None)
    return "BOOL" if isinstance(source, OnnxTensor) and source.kind == "BOOL" else None


def _port(info: Message) -> Port:
    described = info.message(2)
    for field, kind in {4: "SEQUENCE", 5: "MAP", 8: "SPARSE", 9: "OPTIONAL"}.items():
        if field in described:
            return Port(info.text(1), kind, ())
    tensor = described.message(1)
    kind_number = tensor.number(1)
    dims = tuple(
        dim.number(1) if 1 in dim and dim.number(1) >= 0 else dim.text(2)
        for dim in tensor.message(2).messages(1)
    )
    return Port(
        info.text(1), tensors.kind_of(kind_number) if kind_number else None, dims if 2 in tensor else None
    )
