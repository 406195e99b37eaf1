"""Random operators. No two runtimes draw the same numbers, so their laws are checked instead."""

import math

import numpy as np
import onnx
import pytest

import qcc as package
from graphs import floats, one_node, parse, reference, save

N = 20000
NOISE = parse("g (float[n, m] x) => (float[n, m] y) { y = RandomUniformLike(x) }")
X = {"x": floats(3, 50)}


def draw(qcc, op, x=None, **attributes):
    inputs = {} if x is None else {"x": x}
    return qcc.run(save(qcc, one_node(op, inputs, **attributes)), inputs)["y"]


def assert_follows(sample, distribution):
    """Kolmogorov's test, which a true sample fails once in a thousand."""
    shares = np.vectorize(distribution)(np.sort(sample.ravel()))
    assert (
        abs(shares - (np.arange(sample.size) + 0.5) / sample.size).max() < 1.95 / sample.size**0.5
    )


def test_uniform_numbers(qcc):
    y = draw(qcc, "RandomUniform", shape=[100, 200], low=-1.0, high=3.0, dtype=11)
    assert (y.dtype, y.shape) == (np.float64, (100, 200))
    assert_follows(y, lambda x: (x + 1) / 4)
    for a, b in [(y[1:], y[:-1]), (y[:, 1:], y[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / N**0.5


def test_normal_numbers(qcc):
    for y in (
        draw(qcc, "RandomNormal", shape=[N], mean=2.0, scale=3.0),
        draw(qcc, "RandomNormalLike", np.zeros(N, np.int32), mean=2.0, scale=3.0, dtype=1),
    ):
        assert y.dtype == np.float32
        assert_follows(y, lambda x: 0.5 + math.erf((x - 2) / 3 / 2**0.5) / 2)


def test_bernoulli_and_multinomial(qcc):
    chances = np.float32([0, 0.1, 0.6, 0.3, 0])
    y = draw(qcc, "Bernoulli", np.tile(np.append(chances, np.float32(1)), (N, 1)))
    np.testing.assert_allclose(y.mean(0), [*chances, 1], 0.08)
    with np.errstate(divide="ignore"):
        y = draw(qcc, "Multinomial", np.log([chances, chances[::-1]]) + 5, sample_size=N)
    assert y.dtype == np.int32
    shares = [np.bincount(row, minlength=5) / N for row in y]
    np.testing.assert_allclose(shares, [chances, chances[::-1]], 0.08)


def test_dropout_in_training(qcc):
    inputs = {"x": floats(N), "ratio": np.float32(0.75), "training": np.bool_(True)}
    path = save(qcc, one_node("Dropout", inputs, outputs=("y", "mask")))
    y, mask = qcc.run(path, inputs).values()
    assert abs(mask.mean() - 0.25) < 0.02
    np.testing.assert_array_equal(y, np.where(mask, 4 * inputs["x"], 0))
    assert (qcc.run(path, inputs | {"training": np.bool_(False)})["y"] == inputs["x"]).all()


def split_mix(state, index):
    z = (state + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


@pytest.mark.parametrize("engine", ["--interpret", "-O0", "--threads=2", "--device=cuda"])
def test_every_engine_draws_split_mix_64(qcc, request, engine):
    if "cuda" in engine:
        request.getfixturevalue("emulator")
    assert split_mix(1234567, 0) == 6457827717110365317  # From the published generator.
    path = save(qcc, one_node("RandomUniform", {}, shape=[40], seed=0.0))
    expected = [(split_mix(split_mix(5, 0), i) >> 40) / 2**24 for i in range(40)]
    assert qcc.run(path, {}, "--seed=5", engine)["y"].tolist() == expected


def test_runs_repeat_until_the_seed_changes(qcc):
    path = save(qcc, NOISE)
    model, seeded = package.compile(path), package.compile(path, seed=7)
    np.testing.assert_array_equal(model(**X), model(**X))
    np.testing.assert_array_equal(model(X["x"][:2, :9]), model(**X)[:2, :9])
    assert (model(**X) != seeded(**X)).all()
    open_seed = package.compile(path, seed="input")
    np.testing.assert_array_equal(open_seed(**X, seed=np.int64(0)), model(**X))
    np.testing.assert_array_equal(open_seed(**X, seed=np.int64(7)), seeded(**X))
    assert "or 'input'" in qcc.command(path, "--seed=-1", status=2).stderr


def test_saved_models_keep_the_seed_and_take_another(qcc):
    path, saved, exported = save(qcc, NOISE), qcc.folder / "m.qmod", qcc.folder / "export.onnx"
    seven, eight = (qcc.run(path, X, f"--seed={seed}")["y"] for seed in (7, 8))
    for target in (saved, exported):
        qcc.command(path, "--seed=7", "-o", target)
    np.testing.assert_array_equal(qcc.run(saved, X)["y"], seven)
    np.testing.assert_array_equal(qcc.run(saved, X, "--seed=8")["y"], eight)
    np.testing.assert_array_equal(reference(onnx.load(exported), X)["y"], seven)


def test_each_node_and_each_turn_draws_its_own_numbers(qcc):
    model = parse("""g () => (float[3, 2, 8] y, float[8] z) {
        three = Constant<value_int = 3>()
        two = Constant<value_int = 2>()
        z = RandomUniform<shape = [8]>()
        y = Loop(three, "") <body = outer (int64 i, bool c) => (bool c, float[2, 8] row) {
            row = Loop(two, "") <body = inner (int64 j, bool d) => (bool d, float[8] r) {
                r = RandomUniform<shape = [8]>()
            }>
        }>
    }""")
    path = save(qcc, model)
    y, z = qcc.run(path, {}, "--seed=3").values()
    assert len({*y.ravel(), *z}) == 56
    np.testing.assert_array_equal(qcc.run(path, {"seed": np.int64(3)}, "--seed=input")["y"], y)
