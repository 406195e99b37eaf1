"""For each operator, a function that adds it to a draft with random operands and attributes."""

from recipes import (
    attention,
    elementwise,
    indexing,
    products,
    quantized,
    rearranging,
    reductions,
    resizing,
    selecting,
    windows,
)
from recipes.table import RECIPES

__all__ = [
    "RECIPES",
    "attention",
    "elementwise",
    "indexing",
    "products",
    "quantized",
    "rearranging",
    "reductions",
    "resizing",
    "selecting",
    "windows",
]
