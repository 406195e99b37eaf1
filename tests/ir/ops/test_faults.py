"""Data that an op cannot work on ends the run with a clear error, interpreted or compiled."""

import numpy as np
import pytest

OUT_OF_RANGE = "index {} is out of range for an axis of size 3"
ROWS = "%rows = unsqueeze %i {axis = 1}"
# %x is f32[n] and %i is i64[m]; the last of %i is the given value, far into a vector's tail.
FAULTS = [
    ("%y = index_select %x, %i", 3, 3, OUT_OF_RANGE.format(3)),
    ("%y = index_select %x, %i", 0, 0, "index 1 is out of range for an axis of size 0"),
    ("%y = gather %x, %i", 3, -4, OUT_OF_RANGE.format(-4)),
    ("%y = gather %x, %i", 3, 2**40, OUT_OF_RANGE.format(2**40)),
    (f"{ROWS}\n%y = gather_nd %x, %rows", 3, -(2**63), OUT_OF_RANGE.format(-(2**63))),
    (
        f"{ROWS}\n%new = cast %i {{dtype = f32}}\n%y = scatter_nd %x, %rows, %new",
        3,
        3,
        OUT_OF_RANGE.format(3),
    ),
    (
        "%y = check_size %x {size = n, relation = at_most, bound = 2}",
        3,
        1,
        "expected n to be at most 2, found 3",
    ),
    ("%y = check_size %x {size = n % 2, bound = 0}", 3, 1, "expected n % 2 to equal 0, found 1"),
    ("%y = div 7, %i", 3, 0, "integer division by zero"),
    ("%y = remainder 7, %i", 3, 0, "integer division by zero"),
    ("%y = fmod 7, %i", 3, 0, "integer division by zero"),
    ("%y = pow 0, %i", 3, -1, "integer division by zero"),
    ("%y, %where = topk %x {k = 4}", 3, 1, "expected 'k' to be at most 3, found 4"),
    ("%y = argmax %x", 0, 1, "expected the size of the axis to be at least 1, found 0"),
    (
        "%y = pad %x {before = [1], after = [1], mode = wrap}",
        0,
        1,
        "expected the size of a padded axis to be at least 1, found 0",
    ),
    ("%y = pad %x {before = [-2], after = [-2]}", 3, 1, "to be at least 0, found -1"),
    ("%y = resize %x {shape = [4]}", 0, 1, "a resized axis to be at least 1, found 0"),
    ("%y = resize %x, %x {shape = [4]}", 1, 1, "expected scales above 0"),
]


@pytest.mark.parametrize("option", ["--interpret", "-O0", "-O2"])
@pytest.mark.parametrize(("body", "size", "value", "message"), FAULTS)
def test_reports_the_fault(qcc, tmp_path, option, body, size, value, message):
    model, inputs = tmp_path / "faulty.qir", tmp_path / "inputs.npz"
    model.write_text(
        "qir 1\nmodule @m {\nmethod @forward(%self, %x: f32[n], %i: i64[m]) {\n"
        f"{body}\nreturn %y\n}}\n}}\n"
    )
    np.savez(inputs, x=np.zeros(size, np.float32), i=np.array([1] * 34 + [value]))
    error = qcc.command(model, f"--input={inputs}", option, status=1).stderr
    assert message in error
    assert "faulty.qir" in error
