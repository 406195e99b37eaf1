"""The tables of faults keep up with the source. `tools/dev faults` plants them."""

import re

import pytest

from faults import ROOT, read_faults

FAULTS = read_faults()
KERNEL_FOLDERS = ["codegen/cpu", "codegen/formula", "runtime/drivers", "runtime/pack"]


def test_each_pass_has_a_fault():
    names = re.findall(r"^PASS\((\w+)\)", (ROOT / "passes" / "passes.def").read_text(), re.M)
    faulty = {fault.name.split("/")[0].replace("-", "_") for fault in FAULTS}
    assert names and set(names) <= faulty


@pytest.mark.parametrize("folder", KERNEL_FOLDERS)
def test_each_generator_driver_and_packer_has_a_fault(folder):
    files = set((ROOT / folder).rglob("*.c"))
    assert files and files <= {ROOT / fault.file for fault in FAULTS}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_a_fault_has_one_place_and_tests_to_try(fault):
    source = (ROOT / fault.file).read_text()
    assert fault.planted_in(source) != source
    assert fault.catchers(ROOT)
