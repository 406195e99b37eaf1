"""Quantizing layers in branches and loops, and after sizes that come from values."""

import json

import numpy as np
import pytest

import control_models as models
import qcc as library

CASES = [models.recurrent, models.branches, models.nested, models.selecting]


def in_int8(model) -> set[str]:
    return {layer.name for layer in model.layers if layer.weight_dtype == np.int8}


def assert_same(a, b, samples) -> None:
    for x in samples:
        assert np.array_equal(a(x), b(x))


@pytest.mark.parametrize("make", CASES)
def test_float_agrees_with_numpy(make, tmp_path):
    case = make(tmp_path)
    assert case.sqnr(library.load(case.path)) > 100


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("make", CASES)
def test_layers_become_int8_and_survive_saving(make, static, tmp_path):
    case = make(tmp_path)
    model = library.compile(case.path, calibrate=list(case.samples) if static else None)
    suitable = {layer.name for layer in model.layers if static or "conv" not in layer.op}
    assert in_int8(model) == suitable - {"router"}
    assert 28 < case.sqnr(model) < 60
    for name in "saved.qmod", "saved.qir":
        model.save(tmp_path / name)
        assert_same(model, library.load(tmp_path / name), case.samples)
    assert_same(model, library.load(tmp_path / "saved.qmod", interpret=True), case.samples[:2])


def test_observations_merge_from_shards_that_took_one_branch_each(tmp_path):
    case = models.branches(tmp_path)
    whole = library.compile(case.path, calibrate=list(case.samples), qconfig="minmax")
    shards = [list(case.samples[i::2]) for i in range(2)]
    for qconfig in "default", "histogram", "moving_average", "minmax":
        parts = [library.observe(case.path, calibrate=s, qconfig=qconfig) for s in shards]
        seen = library.Observations.merge(parts)
        merged = library.compile(case.path, observations=seen, qconfig=qconfig)
        assert in_int8(merged) == in_int8(whole)
    assert_same(merged, whole, case.samples)


@pytest.mark.parametrize("qconfig", ["default", "minmax", "moving_average", "histogram", "x86"])
def test_a_branch_that_calibration_never_takes(qconfig, tmp_path):
    case = models.branches(tmp_path)
    model = library.compile(case.path, calibrate=list(case.samples[::2]), qconfig=qconfig)
    assert in_int8(model) == {"stem", "a1", "a2", "a3", "b2"}
    assert case.sqnr(model, case.samples[1::2]) > 15


def test_qconfigs_name_layers_in_regions(tmp_path):
    case = models.nested(tmp_path)
    model = library.compile(case.path, qconfig={"left": "float", "router": "default"})
    assert in_int8(model) == {"router", "right"}


def test_a_layer_that_decides_through_an_attribute_stays_in_float(tmp_path):
    body = """
        %before = get_attr %self, @score
        %total = sum %before
        %positive = gt %total, 0
        %now = linear %x, %router.w from "router"
        set_attr %self, @score, %now
        %y = if %positive do {
          %z = linear %x, %layer.w from "layer"
          return %z
        } else {
          return %x
        }
        return %y"""
    w = models.weights(router=(8, 64), layer=(64, 64))
    path = models.write(tmp_path, w, "64", body, f"attr @score: f32[8] = {8 * [0.0]}")
    assert in_int8(library.compile(path)) == {"layer"}


def test_only_the_nearest_layer_before_nms_stays_in_float(tmp_path):
    assert in_int8(library.compile(models.detector(tmp_path).path)) == {"backbone", "describe"}


@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("make", [*CASES, models.detector])
def test_verify_passes(make, static, qcc):
    case = make(qcc.folder)
    options = [f"--calibrate={case.data()}"] if static else []
    np.save(qcc.folder / "x.npy", case.samples[0])
    done = qcc.command(case.path, "--verify", f"--input={qcc.folder / 'x.npy'}", *options)
    assert "machine code" in done.stderr


def test_verify_judges_each_turn_on_the_same_inputs(qcc):
    """Here one code that rounds the other way grows from turn to turn."""
    w = {"mix": 3 * models.weights(mix=(64, 64))["mix"]}
    body = """
        %y = loop %x {turns = 100} do (%t, %h) {
          %m = linear %h, %mix.w from "mix"
          %next = tanh %m
          return %next
        }
        return %y"""
    done = qcc.command(models.write(qcc.folder, w, "64, 64", body), "--verify")
    assert "machine code" in done.stderr


@pytest.mark.parametrize("mode", ["on-device", "auto"])
@pytest.mark.parametrize("make", CASES)
def test_a_device_quantizes_as_the_compiler_does(make, mode, qcc):
    case, prepared = make(qcc.folder), qcc.folder / "prepared.qmod"
    np.save(qcc.folder / "x.npy", case.samples[0])
    bundle = ["--bundle-inputs", f"--input={qcc.folder / 'x.npy'}"] if mode == "on-device" else []
    qcc.command(case.path, "--quantize=prepare-on-device", "-o", prepared, *bundle)
    on_device, ahead = library.compile(prepared, quantize=mode), library.compile(case.path)
    assert in_int8(on_device) == in_int8(ahead)
    assert on_device.weight_bytes == ahead.weight_bytes
    assert_same(on_device, ahead, case.samples)


def test_a_loop_body_is_fused(qcc):
    case = models.recurrent(qcc.folder)
    kernels = json.loads(qcc.command(case.path, "--json").stdout)["kernels"]
    assert any("linear" in k["ops"] and "tanh" in k["ops"] for k in kernels)
