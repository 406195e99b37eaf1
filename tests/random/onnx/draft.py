"""A graph under construction. Each node is run as it is added, so that the next one can be made to
suit the shapes and the elements that it will meet."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

import schemas
from oracle import REFUSALS, Oracle, with_floats_as
from tensors import DTYPES, F32, RUNS, Value, at, is_fixed, random_elements, size_from
from tolerances import EXACT, Tolerance

MOST_ELEMENTS, MOST_AXES = 4000, 6
HALVES = [TensorProto.FLOAT16, TensorProto.BFLOAT16]  # Both are computed in f32, as the oracle is.


class Unsuitable(Exception):
    """The node in hand is not valid, or ONNX Runtime cannot be trusted with it."""


def require(condition):
    if not condition:
        raise Unsuitable


@dataclass
class Step:
    op: str
    node: onnx.NodeProto
    operands: list
    results: list
    tolerance: Tolerance
    oracle: Oracle


class Draft:
    def __init__(self, seed, opsets):
        self.random, self.rng = random.Random(seed), np.random.default_rng(seed)
        self.opset = self.choice(opsets)
        self.real = self.choice(HALVES) if self.chance(0.1) else TensorProto.FLOAT
        self.named_sizes = [self._named_size() for _ in range(self.choice([0, 0, 1, 2, 3]))]
        self.inputs, self.constants, self.steps = [], [], []
        self.pool = []  # What later nodes may read.
        self._count = 0

    # ---- Chance ----

    def chance(self, probability):
        return self.random.random() < probability

    def choice(self, options):
        require(options)
        return self.random.choice(options)

    def between(self, low, high):
        require(low <= high)
        return self.random.randint(low, high)

    def maybe(self, value, probability=0.5):
        return value if self.chance(probability) else None

    def spelled(self, axis, rank):
        """The axis, perhaps counted from the end."""
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axis(self, rank):
        return self.spelled(self.between(0, rank - 1), rank)

    def axes(self, rank, fewest=1):
        chosen = self.random.sample(range(rank), self.between(fewest, rank))
        return [self.spelled(axis, rank) for axis in chosen]

    # ---- Shapes ----

    def _named_size(self):
        return size_from([*self.random.sample(range(2, 8), 2), self.choice([0, 1, 1, 4, 9])])

    def size(self):
        if self.named_sizes and self.chance(0.35):
            return self.choice(self.named_sizes)
        return self.choice([0, 8, 9, 16, 17, 33]) if self.chance(0.12) else self.between(1, 5)

    def shape(self, rank):
        return [self.size() for _ in range(rank)]

    def narrower(self, shape):
        """A shape that broadcasts to this one."""
        kept = shape[self.between(0, len(shape)) :] if self.chance(0.5) else shape
        return [self._narrower_size(size) for size in kept]

    def _narrower_size(self, size):
        if self.named_sizes and self.chance(0.1):  # It broadcasts in some runs only.
            sizes = [self.choice([1, at(size, run)]) for run in RUNS]
            require(all(isinstance(size, int) for size in sizes))  # Expand's may be computed.
            return size_from(sizes)
        return 1 if self.chance(0.25) else size

    def compatible(self, shape):
        """A shape that broadcasts with this one."""
        wider = [self.size() if size == 1 and self.chance(0.4) else size for size in shape]
        return self.narrower(self.shape(self.chance(0.15)) + wider)

    # ---- Operands ----

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def constant(self, elements, dtype=None):
        array = np.asarray(elements, dtype)
        if array.dtype == F32:
            with np.errstate(over="ignore"):
                array = array.astype(helper.tensor_dtype_to_np_dtype(self.real)).astype(F32)
        self.constants.append(Value(self._name("c"), [array for _ in RUNS], is_constant=True))
        return self.constants[-1]

    def fresh(self, dtype, shape, draw=None, constant=0.6):
        """A new input, or by that chance a constant. `draw` gives elements for a shape."""
        draw = draw or (lambda shape: random_elements(self.rng, dtype, shape))
        shapes = [[at(size, run) for size in shape] for run in RUNS]
        require(all(0 <= np.prod(shape) <= MOST_ELEMENTS for shape in shapes))
        if is_fixed(*shape) and self.chance(constant):
            return self.constant(draw(shape), dtype)
        self.inputs.append(Value(self._name("x"), [np.asarray(draw(s), dtype) for s in shapes]))
        return self.inputs[-1]

    def uniform(self, shape, low, high, constant=0.6):
        return self.fresh(F32, shape, lambda shape: self.rng.uniform(low, high, shape), constant)

    def integers(self, dtype, shape, low, high, constant=0.6):
        require(low <= high)
        return self.fresh(dtype, shape, lambda s: self.rng.integers(low, high + 1, s), constant)

    def _recent(self, values):
        return values[-1] if self.chance(0.65) else self.choice(values)

    def operand(self, dtype, shape, constant=0.6):
        """A tame value of this type and shape, which other nodes may read too."""
        found = [x for x in self.pool if (x.dtype, x.shape) == (dtype, shape) and x.is_tame]
        if found and self.chance(0.6):
            return self.choice(found)
        self.pool.insert(0, self.fresh(dtype, shape, constant=constant))
        return self.pool[0]

    def subject(self, kind, ranks=range(MOST_AXES + 1), *, wild=False, empty=True, such=None):
        """A node's main operand, most often a recent result. `kind` is an operator, or the types
        that will do. A wild one may hold extreme values."""
        dtypes = schemas.input_types(kind, self.opset) if isinstance(kind, str) else kind

        def suits(x):
            fits = x.dtype in dtypes and x.rank in ranks and (empty or not x.is_ever_empty)
            return fits and (wild or x.is_tame) and (not such or such(x))

        found = [x for x in self.pool if suits(x)]
        if found and self.chance(0.9):
            return self._recent(found)
        dtype = F32 if F32 in dtypes and self.chance(0.5) else self.choice(dtypes or DTYPES)
        shape = self.shape(min(self.choice(ranks), self.choice([*ranks[:5]])))
        wild = wild and self.chance(0.3)
        x = self.fresh(dtype, shape, lambda s: random_elements(self.rng, dtype, s, wild), 0.1)
        require(suits(x))
        self.pool.append(x)
        return x

    # ---- Nodes ----

    def exists(self, op):
        return schemas.exists(op, self.opset)

    def takes(self, op, name):
        return name in schemas.input_names(op, self.opset) + schemas.attribute_names(op, self.opset)

    def _node(self, op, operands, outputs, named):
        """Each of `named` becomes an input or an attribute, or is dropped, as the opset has it."""
        operands, inputs = list(operands), schemas.input_names(op, self.opset)
        attributes = schemas.random_attributes(self.random, op, self.opset)
        for name, value in named.items():
            if name in inputs and value is not None:
                operands += [None] * (inputs.index(name) + 1 - len(operands))
                is_value = isinstance(value, Value)
                operands[inputs.index(name)] = value if is_value else self.constant(value, "i8")
            elif "." in op or self.takes(op, name):
                require(not isinstance(value, Value) and value != [])
                attributes[name] = value
        # Some of ONNX Runtime's own operators crash unless each input has a name, if only "".
        while operands and operands[-1] is None and "." not in op and self.chance(0.8):
            operands.pop()
        domain, _, name = op.rpartition(".")
        given = [x.name if x else "" for x in operands]
        made = [self._name("v") if wanted else "" for wanted in outputs]
        node = helper.make_node(name, given, made, domain=domain, **attributes)
        return node, [x for x in operands if x]

    def add(self, op, *operands, tolerance=EXACT, outputs=(True,), meaning=None, **named):
        """Returns the first result. `outputs` says which are wanted. For an operator that ONNX
        Runtime lacks, `meaning` turns the node into others."""
        require(self.exists(op))
        node, operands = self._node(op, operands, outputs, named)
        declared = with_floats_as(node, self.real)
        try:
            oracle = Oracle(meaning(node) if meaning else [node], operands, self.opset)
            runs = [oracle.run({x.name: x.arrays[run] for x in operands}) for run in RUNS]
            names = filter(None, node.output)
            results = [Value(name, arrays) for name, *arrays in zip(names, *runs, strict=True)]
            require(all(map(is_manageable, results)))
            oracle.check(declared, results, self.real)
        except REFUSALS as refusal:
            raise Unsuitable from refusal
        self.steps.append(Step(op, declared, operands, results, tolerance, oracle))
        self.pool += results
        return results[0]

    def attempt(self, recipe, op):
        """Follows a recipe, and undoes it if it comes to nothing."""
        before = [list(part) for part in (self.inputs, self.constants, self.steps, self.pool)]
        try:
            recipe(self, op)
        except Unsuitable:
            self.inputs, self.constants, self.steps, self.pool = before
            return False
        return True


def is_manageable(value):
    fits = all(a.ndim == value.rank and a.size <= MOST_ELEMENTS for a in value.arrays)
    return fits and value.rank <= MOST_AXES and value.dtype in DTYPES
