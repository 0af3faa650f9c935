from support.litert_cases.maker import makes


def seeds(m):
    """Each model runs several times, so its place in the stream is compared too."""
    m.runs = 3
    return {"seed": m.pick([0, 7, -5, 2**40 + 3]), "seed2": m.pick([1, -9, 2**62 + 11])}


@makes("RANDOM_UNIFORM RANDOM_STANDARD_NORMAL")
def random(m):
    shape = m.some_shape(1, 3)
    # LiteRT's normal numbers come in pairs, and it writes the last of an odd count past its tensor's end.
    shape = (*shape, 2) if "NORMAL" in m.kind else shape
    m.finish([m.given(shape)], m.result(), "Random", **seeds(m))


@makes("MULTINOMIAL")
def multinomial(m):
    logits = m.values((m.int(1, 3), 6), "float32", -2, 2)
    logits[0, m.int(0, 5)] = m.pick([1, float("-inf"), float("inf"), float("nan")])
    inputs = [m.pick([m.input, m.constant])(logits), m.given(m.int(1, 9))]
    m.finish(inputs, m.tensor(m.pick(["int32", "int64"])), "Random", **seeds(m))


@makes("STABLEHLO_RNG_BIT_GENERATOR", "uint32 uint64 int32 int64")
def random_bits(m):
    m.kernels, state = "builtin", m.random.integers(0, 2**64, m.int(2, 3), "uint64")
    outputs = [m.tensor("uint64", state.shape), m.tensor(m.dtype, m.some_shape(1))]
    m.finish([m.input(state)], outputs, "StablehloRngBitGenerator", algorithm=m.int(0, 2))
