"""From a seed to a graph."""

from draft import Draft
from recipes import RECIPES
from recipes.quantized import sandwich
from schemas import exists

OPERATORS = sorted(RECIPES)
OPSETS = [*range(7, 30), *range(13, 30)]
MOST_TURNS = 100

# Chains of these are what the passes fold, fuse and quantize.
LAYERS = "Conv Conv ConvTranspose Gemm MatMul MatMul"
BETWEEN_LAYERS = """Add Add AveragePool BatchNormalization Clip Concat Flatten Gelu
    GlobalAveragePool HardSwish LayerNormalization MaxPool Mul Pad Relu Relu Reshape Sigmoid Slice
    Softmax Transpose"""

# These have the most forms, and take operands that decide shapes.
SHAPING = "Concat ConstantOfShape Expand Gather Pad Range Reshape Resize Slice Split Tile"


def is_network(seed):
    return seed % 5 == 0


def generate(seed):
    """Seeds take turns to feature each operator, so that a short run reaches them all."""
    featured = None if is_network(seed) else OPERATORS[(seed - seed // 5) % len(OPERATORS)]
    g = Draft(seed, [v for v in OPSETS if not featured or exists(featured, v)])
    if is_network(seed):
        menus = [menu.split() for menu in (LAYERS, BETWEEN_LAYERS, BETWEEN_LAYERS)]
    else:
        menus = [OPERATORS, g.choice([OPERATORS, OPERATORS, SHAPING.split(), ["QDQ"]])]
    wanted = g.between(3, 12)
    for turn in range(MOST_TURNS):
        op = featured if featured and turn == 1 else g.choice(g.choice(menus))
        if op == "QDQ" or g.exists(op):
            any(g.attempt(RECIPES.get(op, sandwich), op) for _ in range(4))
        if turn and len(g.steps) >= wanted:
            return g
    raise AssertionError(f"ONNX Runtime accepts next to nothing at opset {g.opset}")
