"""Calibration holds one sample at a time, however the data is stored."""

import json

import numpy as np
import pytest

MODEL = """qir 1
module @m {
  method @forward(%self, %x: f32[batch, 3, 64, 64]) {
    %w = constant [[[[1.0]], [[2.0]], [[3.0]]]]
    %y = conv2d %x, %w
    return %y
  }
}
"""


def save_folder(path, x):
    path.mkdir()
    for i, sample in enumerate(x):
        np.save(path / f"{i}.npy", sample)


@pytest.mark.parametrize(
    ("name", "save"),
    [("a.npz", np.savez), ("a.npz", np.savez_compressed), ("a.npy", np.save), ("a", save_folder)],
)
def test_a_thousand_samples_peak_as_ten_do(qcc, tmp_path, name, save):
    model = tmp_path / "model.qir"
    model.write_text(MODEL)
    # All of it is 49 MB, far more than a tenth of what the process needs.
    x = np.random.default_rng(0).standard_normal((1000, 3, 64, 64), np.float32)
    peaks = {}
    for count in (10, 1000):
        data = tmp_path / f"{count}{name}"
        save(data, x[:count])
        done = qcc.command(model, f"--calibrate={data}", "--qconfig=*=default", "--json")
        report = json.loads(done.stdout)
        assert report["calibration_samples"] == count
        peaks[count] = report["peak_rss_mb"]
    assert peaks[1000] <= 1.1 * peaks[10]
