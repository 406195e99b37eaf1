"""Sizes that depend on values: masks, items, distinct values and boxes."""

import pytest
import torch
import torchvision
from comparing import Function, assert_same, compile_float, normal
from torch import nn
from torchvision.ops import batched_nms, nms

import qcc
from qcc.torch.backend import compile_graph


def count(x):
    return (x > 0).sum().item()


def signed(x):
    """From -1 to 1."""
    return x.sum().sign().long().item()


def written(x):
    y = x.clone()
    y[x > 0] = x[x > 0].sqrt()
    return y


def best(x):
    kept = x[x > 0]
    return kept.topk(torch.sym_min(kept.shape[0], 2)).values, kept.sort().values


def whole(x):
    return (x * 2).long()


FUNCTIONS = {
    "mask": lambda x: x[x > 0],
    "rows": lambda x: x[x[:, 0] > 0].softmax(-1),
    "columns": lambda x: x[:, x[0] > 0].t() * 2,
    "mask and index": lambda x: x[x[:, 0] > 0, 1],
    "twice": lambda x: (y := x[x > 0])[y < 1],
    "one mask for two": lambda x: x[(mask := x > 0)] + x.exp()[mask],
    "two masks": lambda x: x[x > 0] + x.exp()[x > 0],
    "joined": lambda x: torch.cat([x[x > 0], x[x < -1]]).cumsum(0),
    "reduced": lambda x: (x[x > 0].sum(), x[x > 0].mean(), x / x[x > 0].numel()),
    "sliced": lambda x: ((y := x[x > 0])[:2], y[1:], y[-2:], y[1:-1:2]),
    "best": best,
    "written": written,
    "masked_select": lambda x: x.masked_select(x[0] > 0),
    "masked_scatter": lambda x: x.masked_scatter(x > 0, x.flip(0)),
    "nonzero": lambda x: x.relu().nonzero(),
    "where": lambda x: (*torch.where(x > 0), torch.argwhere(x[0] > 0)),
    "unique": lambda x: x.round().unique(return_inverse=True, return_counts=True),
    "unique NaNs": lambda x: x.round().sqrt().unique(return_counts=True),
    "unique, with all": lambda x: whole(x).unique(return_inverse=True, return_counts=True),
    "unique rows": lambda x: (x > 0).long().unique(dim=0, return_inverse=True, return_counts=True),
    "unique columns": lambda x: x.sign().unique(dim=-1),
    "unique of a selection": lambda x: whole(x)[x > 0].unique(return_counts=True),
    "runs": lambda x: whole(x)[x > 0].unique_consecutive(return_inverse=True, return_counts=True),
    "repeats": lambda x: x.repeat_interleave(whole(x[:, 0]).relu(), 0),
    "item as a size": lambda x: (torch.ones(count(x), 2), torch.arange(count(x)) * 2),
    "item as a bound": lambda x: (x.flatten()[: count(x)], x[: signed(x)], x[signed(x) :]),
    "item as an index": lambda x: x[0, signed(x)],
    "items as numbers": lambda x: x * x.max().item() + (whole(x).min() * 2**50).item() / 2**50,
    "rounded item": lambda x: torch.zeros(torch.sym_int(x.abs().max().item() * 3)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_eager(name):
    module = nn.Sequential(Function(FUNCTIONS[name]))
    model = compile_float(module, normal(4, 3))
    for x in normal(1, 3), normal(9, 3), normal(2, 3).abs(), -normal(5, 3).abs():
        assert_same(model, module, x)


def test_an_item_as_a_condition():
    def function(x):
        y = torch.cond((x > 0).any().item(), lambda: x + 1, lambda: x - 1)
        return torch.cond(x.min().item() < -1.5, lambda: y * 2, lambda: y * 3)

    model = qcc.compile(Function(function), normal(3), quantize="none", dynamic_shapes={})
    assert model(torch.tensor([1.0, -2, 0])).tolist() == [4, -2, 2]
    assert model(-torch.ones(3)).tolist() == [-6, -6, -6]


def test_the_backend_leaves_such_sizes_to_pytorch():
    def function(x):
        return (x * 2)[x > 0].exp(), x[: count(x)] + 1

    regions = []
    options = {"on_region": regions.append}
    model = torch.compile(function, backend=compile_graph, fullgraph=True, options=options)
    for x in normal(5), -torch.ones(5):
        assert_same(model, function, x)
    assert "aten.mul" in regions[0].ops


def test_a_selection_passes_through_submodules():
    select, pad = Function(lambda x: x[x[:, 0] > 0]), Function(lambda x: torch.cat([x, x[:1]]))
    module = nn.Sequential(nn.Sequential(nn.ReLU(), select), nn.Linear(3, 5), pad, nn.Tanh())
    model = compile_float(module, normal(4, 3))
    for x in normal(9, 3), -torch.ones(2, 3):
        assert_same(model, module, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 0].max(),
        lambda x: x[x > 0][0],
        lambda x: torch.zeros(whole(x).sum().item()),
        lambda x: x.repeat_interleave(whole(x) + 1),
        lambda x: x[whole(x).sum().item()],
        lambda x: x[x > 0] + x,
    ],
)
def test_what_eager_refuses_is_bad_data(function):
    model, x = compile_float(Function(function), torch.full([9], 0.2)), -torch.ones(3)
    with pytest.raises((RuntimeError, IndexError)):
        function(x)
    with pytest.raises(qcc.DataError):
        model(x)


def test_a_rank_that_would_depend_on_values_is_bad_data():
    model = compile_float(Function(lambda x: x.nonzero().squeeze()), torch.ones(3))
    with pytest.raises(qcc.DataError):
        model(torch.tensor([0.0, 1, 0]))


def detections(count):
    """Whole corners give overlaps that equal a threshold. Some boxes are the wrong way round."""
    source = torch.Generator().manual_seed(count)
    corners = torch.randint(6, (count, 2), generator=source)
    boxes = torch.cat([corners, corners + torch.randint(-1, 7, (count, 2), generator=source)], 1)
    scores = torch.randperm(count, generator=source) - 5.0
    return boxes.float(), scores, torch.randint(4, (count,), generator=source) * 7


@pytest.mark.parametrize(
    "function",
    [
        lambda boxes, scores, classes: nms(boxes, scores, 0.3),
        lambda boxes, scores, classes: boxes[nms(boxes, scores, 0.5)[:3]],
        lambda boxes, scores, classes: batched_nms(boxes.relu(), scores, classes, 0.3),
        lambda *xs: batched_nms(*(x[xs[1] > 2].abs() for x in xs), 0.5),
    ],
)
def test_non_maximum_suppression(function):
    module = Function(function)
    model = compile_float(module, *detections(20))
    for boxes in 0, 1, 5, 200, 1500:
        assert_same(model, module, *detections(boxes))


def test_ssdlite():
    torch.manual_seed(0)
    module = torchvision.models.detection.ssdlite320_mobilenet_v3_large(
        weights_backbone=None, num_classes=4, score_thresh=0.6, detections_per_img=5
    )
    images = [torch.rand(1, 3, 320, 320) for _ in range(2)]
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():  # With the initial statistics every box would have the same score.
        module.head(list(module.backbone(torch.rand(4, 3, 320, 320) * 2 - 1).values()))
    model = qcc.compile(module.eval(), images[0], quantize="none", dynamic_shapes={})
    for image in images:
        found, expected = model(image), module(image)
        assert len(expected[0]["boxes"]) > 0
        torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-2)
