"""What was promised is still offered, and what is offered has been promised."""

import re

import pytest

import inventory
import qcc

LISTS = ["c", "symbols", "flags", "options", "environment", "json_keys", "ops", "python"]
# A value for each option that does not take "1".
SAMPLES = {"quantize": "auto", "qconfig": "fc=float", "dim": "n<=1"}
SAMPLES |= {"skip-pass": "all", "print-after": "all", "device": "cpu"}
SAMPLES |= {"image-normalize": "imagenet", "image-channels": "bgr"}


def promises(name):
    return (inventory.HERE / "promised" / f"{name}.txt").read_text().splitlines()


@pytest.mark.parametrize("name", LISTS)
def test_the_build_matches_its_list(name, tmp_path):
    offered, promised = list(dict.fromkeys(getattr(inventory, name)(tmp_path))), promises(name)
    gone = "\n".join(line for line in promised if line not in offered)
    assert not gone, f"These were promised, but are gone or have changed:\n{gone}"
    new = "\n".join(line for line in offered if line not in promised)
    assert not new, f"To promise these for good, add them to promised/{name}.txt:\n{new}"


@pytest.mark.parametrize("line", promises("options"))
def test_the_library_knows_each_option(line):
    name, _, value = line.partition("=")
    # A misspelt option comes last, so that getting to it shows that the first was taken.
    with pytest.raises(qcc.UsageError, match="no option 'last'"):
        qcc.compile(b"", **{name: value or SAMPLES.get(name, "1")}, last=1)


def test_the_manual_tells_users_of_no_internal_pass():
    pages = {*(inventory.ROOT / "docs").glob("*.md"), inventory.ROOT / "README.md"}
    for_developers = {"architecture.md", "extending.md"}
    text = "".join(page.read_text() for page in pages if page.name not in for_developers)
    lists = re.findall(r"--(?:passes|print-after|skip-pass)=([a-z][a-z0-9,-]*)", text)
    named = {name for names in lists for name in names.split(",")}
    assert named and named <= {"all", *inventory.public_passes()}


def test_the_package_shows_no_other_names():
    public = {name for name in vars(qcc) if not name.startswith("_")}
    assert public - {"errors", "torch"} == set(qcc.__all__)
