"""--verify raises no false alarm, and changes no result. passes/check_test.c plants faults."""

import re

import numpy as np
import pytest

from graphs import assert_same, save
from networks import INPUTS, NETWORKS, calibration, network


def steps(qcc, *arguments):
    log = qcc.command(*arguments, "--verify").stderr
    return dict(re.findall(r"^verify +(.*?)  +(.*)$", log, re.MULTILINE))


@pytest.mark.parametrize("layers", ["default", "*=default"], ids=["some spared", "all int8"])
@pytest.mark.parametrize("name", NETWORKS)
def test_static_networks(qcc, name, layers):
    path, options = save(qcc, network(name)), [calibration(qcc), f"--qconfig={layers}"]
    loud = {"x": INPUTS["x"] * 10}  # An observer that saw these would choose other scales.
    assert_same(qcc.run(path, loud, *options, "--verify"), qcc.run(path, loud, *options), 0, 0)


def test_every_step_is_listed(qcc, examples):
    found = steps(qcc, examples / "digits.qir")
    assert re.fullmatch(r"quantizes: \d+ dB from the step before", found["insert-quant-dequant"])
    assert found["fold-prepack"].startswith("rounds: ")
    assert [found[step] for step in ("inline", "lower", "fuse", "machine code")] == ["the same"] * 4
    assert list(found)[-1] == "machine code"


def test_with_writing_and_on_a_device(qcc, examples):
    prepared = qcc.folder / "prepared.qmod"
    found = steps(qcc, examples / "digits.qir", "--quantize=prepare-on-device", "-o", prepared)
    assert set(found.values()) == {"the same"}
    assert steps(qcc, prepared)["on-device"].startswith("quantizes: ")


def test_with_a_blocked_node(qcc, examples):
    assert steps(qcc, examples / "digits.qir", "--block=op:relu")["machine code"] == "the same"


def test_inputs_that_do_not_fit(qcc, examples):
    np.save(qcc.folder / "x.npy", np.zeros((2, 63), np.float32))
    done = qcc.command(examples / "digits.qir", "--verify", f"--input={qcc.folder}/x.npy", status=1)
    assert "64" in done.stderr and "verify  " not in done.stderr
