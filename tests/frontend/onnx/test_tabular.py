"""scikit-learn's models, as skl2onnx writes them, against ONNX Runtime."""

import numpy as np
import pytest

import qcc
from graphs import assert_same, floats, one_node, parse, reference
from runs import in_float

X = floats(6, 4)
GAPS = np.float32([[1, np.nan, 0, 2], [0, 0, 0, 0], [-3, -1, -2, np.nan]])
COUNTS = np.int64([[1, 5], [7, 2]])
NAMES = ["red", "white", "rose"]


def numbers(*shape):
    return floats(*shape, seed=1).ravel().tolist()


def machine(classes, kernel):
    return {
        "classlabels_ints": list(range(10, 10 + classes)),
        "vectors_per_class": [2] * classes,
        "support_vectors": numbers(2 * classes, 4),
        "coefficients": numbers(classes - 1, 2 * classes),
        "rho": numbers(classes * (classes - 1) // 2),
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.0, 3.0],
    }


LINEAR = {"coefficients": numbers(3, 4), "intercepts": numbers(3)}
VECTORS = {"support_vectors": numbers(3, 4), "coefficients": numbers(3), "rho": [0.5]}
CASES = [
    ("Scaler", X, {"offset": numbers(4), "scale": [2.0, 3.0, 4.0, 5.0]}),
    ("Scaler", COUNTS, {"offset": [1.5], "scale": [2.0]}),
    *[("Normalizer", np.nan_to_num(GAPS), {"norm": norm}) for norm in ("MAX", "L1", "L2")],
    ("Binarizer", X, {"threshold": 0.5}),
    ("Imputer", GAPS, {"imputed_value_floats": numbers(4), "replaced_value_float": np.nan}),
    ("Imputer", COUNTS, {"imputed_value_int64s": [9], "replaced_value_int64": 5}),
    ("OneHotEncoder", COUNTS, {"cats_int64s": [5, 1, 2]}),
    ("OneHotEncoder", np.float32(COUNTS), {"cats_int64s": [5, 1, 2, 7], "zeros": 0}),
    ("LabelEncoder", GAPS, {"keys_floats": [2.0, np.nan, 0.0], "values_int64s": [7, 8, 9]}),
    ("LabelEncoder", COUNTS, {"keys_int64s": [5], "values_floats": [0.5], "default_float": 3.0}),
    ("LinearRegressor", X, LINEAR | {"targets": 3}),
    *[
        ("LinearClassifier", X, LINEAR | {"classlabels_ints": [4, 9, 2], "post_transform": name})
        for name in ("NONE", "LOGISTIC", "SOFTMAX")
    ],
    ("SVMRegressor", X, VECTORS | {"n_supports": 3, "kernel_params": [0.3, 0.0, 3.0]}),
    *[("SVMClassifier", X, machine(n, kernel)) for n in (2, 4) for kernel in ("LINEAR", "RBF")],
]


@pytest.mark.parametrize(("op", "x", "attributes"), CASES, ids=[case[0] for case in CASES])
def test_operator(op, x, attributes):
    outputs = ("label", "scores") if "Classifier" in op else ("y",)
    model = one_node(f"ai.onnx.ml.{op}", {"x": x}, outputs=outputs, **attributes)
    assert_same(in_float(model, interpret=True).run(x=x), reference(model, {"x": x}))


def test_unknown_category():
    model = one_node("ai.onnx.ml.OneHotEncoder", {"x": COUNTS}, cats_int64s=[1, 2], zeros=0)
    with pytest.raises(qcc.Error, match="one of the encoder's categories"):
        in_float(model, interpret=True)(COUNTS)


STRINGS = 'classlabels_strings = ["red", "white", "rose"]'
LOGISTIC = f"""
    columns = ai.onnx.ml.ArrayFeatureExtractor(x, order)
    name, p = ai.onnx.ml.LinearClassifier<{STRINGS}, post_transform = "SOFTMAX",
        coefficients = {LINEAR["coefficients"]}, intercepts = {LINEAR["intercepts"]}>(columns)"""
NETWORK = """
    h = MatMul(x, weight) p = Softmax(h) best = ArgMax<axis = 1>(p)
    picked = ai.onnx.ml.ArrayFeatureExtractor(classes, best) name = Reshape(picked, flat)"""


def classifier(body, last="Cast<to = 8>(name)"):
    return parse(
        f"""g (float[n, 4] x) => (label, probability) {{
            {body} label = {last} probability = ai.onnx.ml.ZipMap<{STRINGS}>(p)
        }}""",
        classes=np.array(NAMES, object),
        weight=floats(4, 3),
        order=[3, 1, 0, 2],
        flat=[-1],
    )


@pytest.mark.parametrize("body", [LOGISTIC, NETWORK], ids=["logistic", "network"])
def test_labels_are_positions_and_maps_are_rows(body):
    model = classifier(body)
    labels, rows = qcc.compile(model, threads=1, progress=False)(X)
    expected = reference(model, {"x": X})
    assert [NAMES[i] for i in labels] == list(expected["label"])
    np.testing.assert_allclose(
        rows, [[row[name] for name in NAMES] for row in expected["probability"]], atol=1e-6
    )


@pytest.mark.parametrize("body", [LOGISTIC, NETWORK], ids=["logistic", "network"])
def test_strings_that_a_node_reads_are_refused(body):
    with pytest.raises(qcc.UnsupportedError, match="string"):
        in_float(classifier(body, "Cast<to = 1>(name)"))


def test_trees_are_refused_by_name():
    model = one_node("ai.onnx.ml.TreeEnsembleRegressor", {"x": X})
    with pytest.raises(qcc.UnsupportedError, match=r"TreeEnsembleRegressor.*decision trees"):
        in_float(model)


@pytest.mark.parametrize("saved", [None, "float.qmod", "float.qir"])
@pytest.mark.parametrize(
    ("first", "dtype"), [("Identity(x)", np.float32), ("Div(x, units)", np.int8)]
)
def test_network_is_quantized_only_if_its_columns_are_scaled(tmp_path, first, dtype, saved):
    units = np.float32(10) ** np.linspace(-3, 4, 64, dtype=np.float32)
    model = parse(
        f"""g (float[n, 64] x) => (y) {{
            s = {first} h = MatMul(s, first) r = Relu(h) y = MatMul(r, second)
        }}""",
        units=units,
        first=floats(64, 32) / 8,
        second=floats(32, 8) / 8,
    )
    model.producer_name = "skl2onnx"
    if saved:
        qcc.compile(model, quantize="none", interpret=True).save(tmp_path / saved)
    program = qcc.compile(tmp_path / saved if saved else model, threads=1, progress=False)
    feed = {"x": floats(20, 64) * units}
    assert [layer.weight_dtype for layer in program.layers] == [dtype] * 2
    assert_same(program.run(feed), reference(model, feed), atol=0.05)
