"""Calibration data in each of its forms, progress, and observations that are merged."""

import gc
import os
import pickle
import pty
import re
import signal
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

import qcc


def test_data_that_does_not_vary_is_refused(digits):
    zeros = np.zeros_like(digits.pixels[:4])
    for data in (zeros, {"pixels": zeros}, iter(zeros)):
        with pytest.raises(qcc.DataError, match="the data does not vary"):
            qcc.compile(digits.path, calibrate=data)
    with pytest.raises(qcc.DataError, match="the data does not vary"):
        qcc.observe(digits.path, calibrate=zeros)
    with pytest.raises(qcc.DataError, match="the data does not vary"):
        qcc.compile(digits.path, zeros, min_sqnr=30)


def test_every_form_of_the_same_samples_gives_one_model(digits):
    x = digits.pixels
    expected = qcc.compile(digits.path, calibrate=digits.data)(x)
    assert digits.sqnr(expected) > 30
    forms = {
        "an array": x,
        "arrays by name": {"pixels": x, "labels": digits.labels},
        "a generator": (row[None].astype(np.float64) for row in x),
        "labelled pairs": zip(x, digits.labels, strict=True),
        "dictionaries": [{"file": "a.png", "pixels": row.astype(np.uint16)} for row in x],
        "lists of numbers": x.tolist(),
    }
    for form, data in forms.items():
        model = qcc.compile(digits.path, calibrate=data)
        assert (model.quantization.kind, model.quantization.samples) == ("static", len(x)), form
        np.testing.assert_array_equal(model(x), expected, err_msg=form)


def test_a_data_loader_gives_batches(digits):
    torch = pytest.importorskip("torch")
    pairs = torch.utils.data.TensorDataset(torch.tensor(digits.pixels), torch.tensor(digits.labels))
    model = qcc.compile(
        digits.path, calibrate=torch.utils.data.DataLoader(pairs, 100, shuffle=True)
    )
    assert model.quantization.samples == 5
    assert digits.sqnr(model(digits.pixels)) > 30


def test_a_module_is_given_only_what_it_was_traced_with():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module, x = torch.nn.Linear(8, 4), torch.randn(16, 8)
    for batch in ((x, torch.arange(16)), {"input": x, "files": ["a.png"] * 16}):
        model = qcc.compile(module, x[:2], calibrate=[batch], qconfig={"*": "default"})
        assert (model.quantization.kind, model.quantization.samples) == ("static", 1)
        torch.testing.assert_close(model(x), module(x), atol=0.05, rtol=0)
    assert model.report(layers=False).outputs[0].sqnr > 30
    with pytest.raises(qcc.DataError, match=r"^Linear\.qir: error: input 'input': expected"):
        model(x.T)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "expected at least one batch, found none"),
        (iter([]), "was the iterator used before?"),
        (3, "expected a path or an iterable of batches, found int"),
        (["a sentence"], "calibrate[0]: expected arrays of numbers, found str"),
        ([np.ones(64), np.ones(63)], "calibrate[1]: error: input 'pixels': expected samples for"),
        ([{"image": np.ones(64)}], "input 'pixels': expected an array of this name, found 'image'"),
        ([np.full(64, np.nan)], "is NaN"),
        ({"pixels": np.ones((2, 64)), "labels": np.ones(3)}, "as many samples in each array"),
    ],
)
def test_bad_data_is_named(digits, data, message):
    with pytest.raises(qcc.Error, match=re.escape(message)):
        qcc.compile(digits.path, calibrate=data)


def test_the_callers_exceptions_come_through(digits):
    def batches():
        yield digits.pixels
        raise ZeroDivisionError

    def listen(stage, done, total):
        heard.append((stage, done, total))
        if (stage, done) == ("calibrate", 2):
            raise ZeroDivisionError

    heard = []
    with pytest.raises(ZeroDivisionError):
        qcc.compile(digits.path, calibrate=batches())
    with pytest.raises(ZeroDivisionError):
        qcc.compile(digits.path, calibrate=digits.data, progress=listen)
    assert heard[-3:] == [("calibrate", done, 450) for done in range(3)]


@pytest.mark.skipif(not Path("/dev/pts/ptmx").exists(), reason="a chroot may have no terminals")
def test_a_terminal_shows_progress_and_ctrl_c_stops_it(digits, tmp_path):
    # Minutes of work on the interpreter, were it to finish.
    np.save(tmp_path / "many.npy", np.ones((500_000, 64), np.uint8))
    script = "import qcc, sys; qcc.compile(sys.argv[1], calibrate=sys.argv[2], interpret=True)"
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", script, digits.path, tmp_path / "many.npy"]

    def as_in_a_shell():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stderr=theirs, preexec_fn=as_in_a_shell) as child:
        os.close(theirs)
        shown = b""
        while not re.search(rb"calibrate: [1-9]\d* of 500000", shown):
            shown += os.read(ours, 100)
        child.send_signal(signal.SIGINT)
        while b"KeyboardInterrupt" not in shown:
            shown += os.read(ours, 100)
    os.close(ours)
    assert child.returncode == -signal.SIGINT


def shards(digits, qconfig):
    """Three parts of unequal sizes and ranges, as another process would send them."""
    parts = [digits.pixels[:50] / 4, digits.pixels[50:200], digits.pixels[200:] * 1.5]
    seen = [qcc.observe(digits.path, calibrate=part, qconfig=qconfig) for part in parts]
    return parts, pickle.loads(pickle.dumps(seen))


def test_merged_ranges_are_those_of_one_process(digits):
    parts, seen = shards(digits, "minmax")
    x, merged = np.concatenate(parts), seen[0] + seen[1] + seen[2]
    assert merged.samples == len(x)
    assert merged.ranges == qcc.observe(digits.path, calibrate=x, qconfig="minmax").ranges
    expected = [(value.min(), value.max()) for value in digits.layer_inputs(x)[:3]]
    np.testing.assert_allclose(list(merged.ranges.values()), expected, rtol=1e-5)
    model = qcc.compile(digits.path, observations=merged, qconfig="minmax")
    assert (model.quantization.kind, model.quantization.samples) == ("static", len(x))
    whole = qcc.compile(digits.path, calibrate=x, qconfig="minmax")
    np.testing.assert_array_equal(model(x), whole(x))


def test_merged_histograms_count_every_value_within_a_bin(digits):
    parts, seen = shards(digits, "histogram")
    merged = qcc.Observations.merge(seen)
    values = digits.layer_inputs(np.concatenate(parts))[:3]
    for (name, limits), value in zip(merged.ranges.items(), values, strict=True):
        found = np.cumsum(merged._arrays[f"{name}.histogram"], dtype=np.float64)
        expected = np.cumsum(np.histogram(np.clip(value, *limits), 2048, limits)[0])
        assert found[-1] == pytest.approx(value.size, rel=1e-6)
        # Each part has been resampled as its own range grew, and once more for the whole.
        assert (found[3:] >= expected[:-3] - 0.001 * value.size).all()
        assert (found[:-3] <= expected[3:] + 0.001 * value.size).all()


def test_merged_defaults_are_as_accurate_as_one_process(digits):
    seen = [qcc.observe(digits.path, calibrate=part) for part in np.array_split(digits.pixels, 3)]
    merged = qcc.compile(digits.path, observations=qcc.Observations.merge(seen))
    whole = qcc.compile(digits.path, calibrate=digits.pixels)
    assert digits.sqnr(merged(digits.pixels)) == pytest.approx(
        digits.sqnr(whole(digits.pixels)), abs=0.5
    )


def test_moving_averages_merge_by_their_samples(digits):
    parts, seen = shards(digits, "moving_average")
    ranges = [list(part.ranges.values()) for part in seen]
    expected = np.average(ranges, axis=0, weights=list(map(len, parts)))
    merged = qcc.Observations.merge(seen)
    np.testing.assert_allclose(list(merged.ranges.values()), expected, rtol=1e-6)


def test_observations_that_do_not_belong_are_refused(digits):
    x = digits.pixels[:2]
    plain = qcc.observe(digits.path, calibrate=x, qconfig="minmax")
    other = qcc.observe(digits.path, calibrate=x, qconfig="moving_average")
    with pytest.raises(qcc.DataError, match=r"expected 'MinMax:.*found 'MovingAverage:"):
        plain + other
    for qconfig in ("moving_average", "histogram"):
        with pytest.raises(qcc.DataError, match="from one model, with the same options"):
            qcc.compile(digits.path, observations=plain, qconfig=qconfig)
    name = f"{next(iter(plain.ranges))}.min"
    with pytest.raises(qcc.DataError, match="holds nan"):
        plain + qcc.Observations({**plain._arrays, name: np.array(np.nan, np.float32)})
    with pytest.raises(qcc.DataError, match="fewer"):
        plain + qcc.Observations(list(plain._arrays.items())[:-1])
    with pytest.raises(qcc.UsageError, match="found none"):
        qcc.Observations.merge([])


def test_a_listener_that_owns_the_model_is_collected(digits):
    class Owner:
        def listen(self, stage, done, total):
            self.stage = stage

    owner = Owner()
    owner.model = qcc.compile(digits.path, calibrate=digits.pixels[:2], progress=owner.listen)
    assert owner.stage == "measure"
    alive = weakref.ref(owner)
    del owner
    gc.collect()
    assert alive() is None
