"""Small models with branches, loops and sizes from values, and their arithmetic in NumPy.

Every layer is large enough for int8, so that one stays in float only for what it decides.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

Arrays = dict[str, np.ndarray]
SAMPLES = 12


@dataclass
class Case:
    path: Path
    samples: np.ndarray  # Each is one whole input, `x`.
    exact: Callable[[np.ndarray], list[np.ndarray]]

    def data(self, samples: np.ndarray | None = None) -> Path:
        path = self.path.with_suffix(".npz")
        np.savez(path, x=self.samples if samples is None else samples)
        return path

    def sqnr(self, model, samples: np.ndarray | None = None) -> float:
        """Of the worst output."""
        samples = self.samples if samples is None else samples
        exact = zip(*map(self.exact, samples), strict=True)
        found = zip(*(model.run(x).values() for x in samples), strict=True)
        return min(decibels(a, b) for a, b in zip(exact, found, strict=True))


def decibels(exact, found) -> float:
    assert [x.shape for x in exact] == [y.shape for y in found]
    signal = sum(np.sum(np.square(x, dtype=np.float64)) for x in exact)
    noise = sum(
        np.sum(np.square(x - y, dtype=np.float64)) for x, y in zip(exact, found, strict=True)
    )
    return float(10 * np.log10(signal / noise)) if noise else np.inf


def normal(seed: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def weights(**shapes: tuple[int, ...]) -> Arrays:
    return {
        name: normal(seed, *shape) / np.float32(np.sqrt(np.prod(shape[1:])))
        for seed, (name, shape) in enumerate(shapes.items(), 1)
    }


def write(folder: Path, w: Arrays, shape: str, body: str, members: str = "") -> Path:
    """The weight of layer `NAME` is the value `%NAME.w`."""
    save_file(w, folder / "model.safetensors")
    attributes = "".join(f'attr @{k}: f32{list(v.shape)} = weights("{k}")\n' for k, v in w.items())
    reads = "".join(f"%{name}.w = get_attr %self, @{name}\n" for name in w)
    path = folder / "model.qir"
    path.write_text(
        f'qir 1\nweights "model.safetensors"\nmodule @model {{\n{attributes}{members}\n'
        f"method @forward(%self, %x: f32[{shape}]) {{\n{reads}{body}\n}}\n}}\n"
    )
    return path


def sigmoid(x: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-x))


def conv(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """3 x 3, with padding."""
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, w)


def recurrent(folder: Path, fragile: bool = False) -> Case:
    """A gated cell between two layers. If `fragile`, a weight that meets only zeros sets the scale
    of the layer `cell`."""
    w = weights(embed=(32, 64), cell=(32, 32), gate=(32, 32), head=(8, 32))
    if fragile:
        w["embed"][0] = 0
        w["cell"][:, 0] = 20
    body = """
        %e = linear %x, %embed.w from "embed"
        %zero = constant 0.0
        %h0 = expand %zero {shape = [32]}
        %last, %all = loop %h0 {turns = steps} do (%t, %h) {
          %row = index_select %e, %t {axis = 0}
          %c = linear %row, %cell.w from "cell"
          %g = linear %h, %gate.w from "gate"
          %open = sigmoid %g
          %new = tanh %c
          %kept = mul %open, %h
          %next = add %kept, %new
          return %next, %next
        }
        %y = linear %all, %head.w from "head"
        return %y"""

    def exact(x):
        h, states = np.zeros(32), []
        for row in x.astype(np.float64) @ w["embed"].T:
            h = sigmoid(w["gate"] @ h) * h + np.tanh(w["cell"] @ row)
            states.append(h)
        return [np.array(states) @ w["head"].T]

    return Case(write(folder, w, "steps, 64", body), normal(0, SAMPLES, 20, 64), exact)


def branches(folder: Path) -> Case:
    """Even samples take the first branch, and odd ones the second."""
    k = (8, 8, 3, 3)
    w = weights(stem=k, a1=k, a2=k, a3=k, b1=k, b2=(10, 10))
    pads = "{pads = [1, 1, 1, 1]}"
    body = f"""
        %mean = mean %x
        %bright = gt %mean, 0
        %s = conv2d %x, %stem.w {pads} from "stem"
        %y = if %bright do {{
          %p = conv2d %s, %a1.w {pads} from "a1"
          %q = relu %p
          %r = conv2d %q, %a2.w {pads} from "a2"
          %sum = add %r, %q
          %a = conv2d %sum, %a3.w {pads} from "a3"
          return %a
        }} else {{
          %u = conv2d %s, %b1.w {pads} from "b1"
          %b = linear %u, %b2.w from "b2"
          return %b
        }}
        return %y"""

    def exact(x):
        s = conv(x, w["stem"])
        if x.mean() <= 0:
            return [conv(s, w["b1"]) @ w["b2"].T]
        q = np.maximum(conv(s, w["a1"]), 0)
        return [conv(conv(q, w["a2"]) + q, w["a3"])]

    samples = normal(0, SAMPLES, 1, 8, 6, 10)
    samples[::2] += 0.5
    samples[1::2] -= 0.5
    return Case(write(folder, w, "1, 8, 6, 10", body), samples, exact)


def nested(folder: Path) -> Case:
    """A branch in a loop, whose layer `router` decides it."""
    w = weights(router=(8, 16), left=(16, 16), right=(16, 16))
    body = """
        %y = loop {turns = rows} do (%t) {
          %row = index_select %x, %t {axis = 0}
          %score = linear %row, %router.w from "router"
          %total = sum %score
          %goes_left = gt %total, 0
          %z = if %goes_left do {
            %l = linear %row, %left.w from "left"
            return %l
          } else {
            %r = linear %row, %right.w from "right"
            return %r
          }
          return %z
        }
        return %y"""

    def exact(x):
        goes_left = (x @ w["router"].T).sum(1, keepdims=True) > 0
        return [np.where(goes_left, x @ w["left"].T, x @ w["right"].T)]

    return Case(write(folder, w, "rows, 16", body), normal(0, SAMPLES, 10, 16), exact)


def selecting(folder: Path) -> Case:
    """A layer on those rows whose first input is positive."""
    w = weights(first=(16, 64), second=(8, 16))
    body = """
        %zero = constant 0 : i64[]
        %column = index_select %x, %zero {axis = 1}
        %mask = gt %column, 0
        %at = nonzero %mask {binds = [kept]}
        %f = linear %x, %first.w from "first"
        %rows = gather_nd %f, %at
        %y = linear %rows, %second.w from "second"
        return %y"""

    def exact(x):
        return [x[x[:, 0] > 0] @ w["first"].T @ w["second"].T]

    return Case(write(folder, w, "n, 64", body), normal(0, SAMPLES, 10, 64), exact)


def detector(folder: Path) -> Case:
    """Its boxes never overlap, so `nms` keeps those that score above 0, best first. With so many
    near that threshold, rounding `backbone` changes their number in some samples."""
    w = weights(backbone=(16, 64), score=(8, 16), describe=(8, 16))
    w["boxes"] = np.float32([[[2 * i, 0, 2 * i + 1, 1] for i in range(200)]])
    body = """
        %f = linear %x, %backbone.w from "backbone"
        %votes = linear %f, %score.w from "score"
        %s = sum %votes {axes = [1]}
        %scores = reshape %s {shape = [1, 1, 200]}
        %overlap = constant 0.5
        %threshold = constant 0.0
        %found = nms %boxes.w, %scores, %overlap, %threshold {most = 200, binds = [count]}
        %two = constant 2 : i64[]
        %at = index_select %found, %two {axis = 1}
        %rows = index_select %f, %at {axis = 0}
        %y = linear %rows, %describe.w from "describe"
        %best = index_select %s, %at {axis = 0}
        return %best, %y"""

    def exact(x):
        f = x.astype(np.float64) @ w["backbone"].T
        s = (f @ w["score"].T).sum(1)
        at = np.argsort(-s)[: np.sum(s > 0)]
        return [s[at], f[at] @ w["describe"].T]

    return Case(write(folder, w, "200, 64", body), normal(0, SAMPLES, 200, 64), exact)


# Counts down from `x` to 0, and so never ends for a negative one. It gives each number on the way.
COUNTDOWN = """
module @countdown {
  method @forward(%self, %x: f32[]) {
    %start = ne %x, 0
    %on, %end, %seen = loop %start, %x {while = true, binds = [made]} do (%t, %go, %v) {
      %w = sub %v, 1
      %more = ne %w, 0
      return %more, %w, %v
    }
    return %seen
  }
}"""

ENDLESS = """
module @endless {
  method @forward(%self, %x: bool[]) {
    %y = loop %x {while = true} do (%t, %go) {
      return %go
    }
    return %y
  }
}"""
