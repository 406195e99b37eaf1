"""NumPy's files, however they were saved, give what the clean file gives."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from saving import calibrated, model_of, output_of, refusal, write

# Every value is exact in float16.
X = (np.random.default_rng(0).integers(-99, 99, (5, 2, 3)) / 8).astype("f4")
IDS = np.array([[0, 2], [1, 1], [2, 0], [0, 0], [1, 2]])
BODY = """%table = constant [[1.0, 2.0, 3.0], [4.0, -5.0, 6.0], [0.5, 0.25, 8.0]]
%rows = index_select %table, %ids
%sum = add %x, %rows
%y = linear %sum, %table
return %y"""


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members:
            archive.writestr(name, contents)


def typed(x, ids, order="C"):
    return lambda path: np.savez(path, x=X.astype(x, order), ids=IDS.astype(ids, order))


FORMS = {
    "float64 and int32": typed("f8", "i4"),
    "float16 and uint8": typed("f2", "u1"),
    "big-endian": typed(">f4", ">i8"),
    "fortran": typed("f4", "i8", "F"),
    "all of those": typed(">f2", ">u2", "F"),
    "compressed": lambda path: np.savez_compressed(path, x=X, ids=IDS),
    "unnamed": lambda path: np.savez(path, X, IDS),
    "partly named": lambda path: np.savez(path, X, ids=IDS),
    "spare": lambda path: np.savez(path, labels=np.arange(5), ids=IDS, x=X),
    "zipped by hand": lambda path: zipped(
        path,
        [
            ("README", "Hi"),
            ("x.NPY", npy(X, (2, 0))),
            ("ids.npy", npy(IDS, (3, 0))),
            ("__MACOSX/._x.npy", ""),
        ],
    ),
}


@pytest.fixture
def model(qcc):
    return model_of(qcc, "%x: f32[batch, 2, 3], %ids: i64[batch, 2]", BODY)


@pytest.fixture
def data(qcc):
    np.savez(qcc.folder / "data.npz", x=X, ids=IDS)
    return qcc.folder / "data.npz"


def test_as_inputs(qcc, model, data):
    expected = output_of(qcc, model, f"--input={data}")
    for name, save in FORMS.items():
        save(data)
        np.testing.assert_array_equal(output_of(qcc, model, f"--input={data}"), expected, name)
    x = write(qcc.folder / "x.npy", npy(X.astype(">f8", "F")))
    ids = write(qcc.folder / "ids.npy", npy(IDS.astype("i4")))
    np.testing.assert_array_equal(output_of(qcc, model, f"--input={x}", f"--input={ids}"), expected)


def test_as_calibration_data(qcc, model, data):
    expected = calibrated(qcc, model, f"--calibrate={data}")
    for name, save in FORMS.items():
        save(data)
        assert calibrated(qcc, model, f"--calibrate={data}") == expected, name
    np.savez(data, x=2 * X, ids=IDS)
    assert calibrated(qcc, model, f"--calibrate={data}") != expected


@pytest.mark.parametrize("option", ["--input", "--calibrate"])
def test_refusals_name_the_cause(qcc, model, data, option):
    def said():
        return refusal(qcc, model, f"{option}={data}")

    np.savez(data, x=X.astype(object), ids=IDS)
    assert "array 'x': expected real numbers or booleans, found pickled Python objects" in said()
    write(data, pickle.dumps({"x": X, "ids": IDS}))
    assert f"{data}: error: expected a .npy or .npz file, found pickled Python objects" in said()
    zipped(data, [("x.npy", npy(X)), ("ids.npy", npy(IDS)), ("x.NPY", npy(-X))])
    assert "array 'x': the archive has two arrays of this name" in said()
    np.savez(data, x=X.astype("f8") * 1e300, ids=IDS)
    assert "input 'x': " in said() and "element 0" in said()


@pytest.mark.parametrize(
    "spare",
    [
        np.array(["cat", "dog"]),
        np.array([b"cat"]),
        np.array([{"a": 1}, None]),
        np.array(["2020-01-01"], "M8[D]"),
        np.array([1], "m8[s]"),
        np.zeros(2, [("größe", "f4"), ("名", "U3")]),
        np.zeros(2, "V3"),
        np.array([1j]),
        np.array([1], np.longdouble),
        np.array([2**64 - 1], np.uint64),
        np.zeros((1,) * 9),
    ],
    ids=lambda spare: str(spare.dtype.char),
)
@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
def test_an_unused_array_may_have_any_type(qcc, model, data, spare):
    output = output_of(qcc, model, f"--input={data}")
    saved = calibrated(qcc, model, f"--calibrate={data}")
    np.savez(data, spare=spare, x=X, ids=IDS)
    np.testing.assert_array_equal(output_of(qcc, model, f"--input={data}"), output)
    assert "ignoring 'spare'" in qcc.command(model, "--interpret", f"--input={data}").stderr
    assert calibrated(qcc, model, f"--calibrate={data}") == saved


def test_no_array_takes_the_place_of_one_of_strings(qcc, data):
    model = model_of(qcc, "%x: f32[2]", "return %x")
    np.savez(data, x=np.array(["a", "b"]), labels=np.ones(2))
    assert "array 'x': expected real numbers" in refusal(qcc, model, f"--input=x={data}")
    np.savez(data, np.array(["a", "b"]), np.ones(2))
    assert "no array is named for input 'x'" in refusal(qcc, model, f"--input={data}")
