"""Resize, and Upsample, which it replaced."""

from draft import require
from recipes import sizes
from recipes.table import recipe
from tensors import F32, RUNS, at
from tolerances import EXACT, SUMMED

TRANSFORMS = [None, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]


def random_scales(g, count, shrinks):
    """Each is exact in f32, so that sizes and positions have no rounding to disagree on."""
    return [g.choice([1.0, 1.5, 2.0, 3.0, 2.25, *[0.5, 0.75] * shrinks]) for _ in range(count)]


def require_change(x, y, changed, always=False):
    """ONNX Runtime copies an axis that keeps its size, whatever its scale or its region."""
    require(not y.is_ever_empty)
    for axis in changed:
        kept = [at(x.shape[axis], run) == at(y.shape[axis], run) for run in RUNS]
        require(not any(kept) or (all(kept) and not always))


def require_no_ties(x, y, transform):
    """ONNX Runtime rounds the ratio of the sizes, which can move a sample off an exact tie."""
    for before, after in zip(x.arrays, y.arrays, strict=True):
        for n, m in zip(before.shape, after.shape, strict=True):
            halves = range(2 if transform == "asymmetric" else 1, 2 * m, 2)
            require(64 * m % n == 0 or all(k * n % m for k in halves))


def old_resize(g, op, x, mode):
    scales = [1.0] * (x.rank - 2) + random_scales(g, min(x.rank, 2), op == "Resize")
    scales = g.constant(scales, F32) if g.opset >= 9 else scales
    y = g.add(op, x, scales=scales, mode=mode, tolerance=SUMMED if mode == "linear" else EXACT)
    require_change(x, y, range(x.rank))


def target(g, x, axes, changed, by_sizes):
    if by_sizes:
        wanted = [sizes.count(g, 1, 9) if axis in changed else x.shape[axis] for axis in axes]
        return {"sizes": sizes.vector(g, wanted)}
    scales = dict(zip(changed, random_scales(g, len(changed), shrinks=True), strict=True))
    return {"scales": g.constant([scales.get(axis, 1) for axis in axes], F32)}


def region(g, axes, changed):
    starts = [g.choice([0, 0.25, -0.3]) if axis in changed else 0 for axis in axes]
    ends = [g.choice([0.5, 0.9, 1.3]) if axis in changed else 1 for axis in axes]
    return g.constant(starts + ends, F32)


@recipe("Resize Upsample")
def resize(g, op):
    mode = g.choice([None, "nearest", "linear", "linear", *["cubic"] * (g.opset >= 11)])
    nearest = mode in (None, "nearest")
    x = g.subject(op if nearest else [F32], range(1, 6) if nearest else [2, 4], empty=False)
    if g.opset < 11:
        old_resize(g, op, x, mode)
        return
    changed = [*range(x.rank)][-2:]
    listed = g.opset >= 18 and g.chance(0.4)
    axes = g.random.sample(changed, len(changed)) if listed else range(x.rank)
    transforms = TRANSFORMS + ["half_pixel_symmetric"] * (g.opset >= 19)
    transforms += ["tf_half_pixel_for_nn"] * (g.opset < 13 and nearest)
    transform = g.choice(transforms + ["tf_crop_and_resize"] * (mode == "linear"))
    crops = transform == "tf_crop_and_resize"
    by_sizes = crops or g.chance(0.5)
    named = target(g, x, axes, changed, by_sizes)
    if crops:
        named["roi"] = region(g, axes, changed)
    for name in ("roi", "scales") if g.opset < 13 else ():
        named[name] = named.get(name) or g.constant([], F32)
    if listed and "sizes" in named:
        named["keep_aspect_ratio_policy"] = g.choice([None, "not_larger", "not_smaller"])
    else:  # With that policy, ONNX Runtime overlooks negative axes.
        axes = [g.spelled(axis, x.rank) for axis in axes]
    if transform == "tf_half_pixel_for_nn":
        named["nearest_mode"] = g.choice([None, "floor", "round_prefer_floor"])
    named |= {
        "axes": axes if listed else None,
        "antialias": g.maybe(1, 0.3 * (not nearest and not crops)),
        "exclude_outside": g.maybe(1, 0.4 * (mode == "cubic")),
        "coordinate_transformation_mode": transform,
    }
    y = g.add(op, x, **named, mode=mode, tolerance=EXACT if nearest else SUMMED)
    if nearest and by_sizes:
        require_no_ties(x, y, transform)
    require_change(x, y, changed, always=crops or named.get("keep_aspect_ratio_policy"))
