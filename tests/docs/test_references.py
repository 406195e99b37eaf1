"""What the manual points to exists: pages, headings, files, flags and names."""

import functools
import re
import subprocess
import sys

import pytest

import qcc
from manual import PAGES, ROOT, Page

SOURCE = ["runtime", "ir", "frontend", "passes", "codegen", "tools"]
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z0-9-]*")
# Of cmake, pkg-config and pip.
FOREIGN_FLAGS = {"--build", "--install", "--prefix", "--cflags", "--libs", "--no-deps"}
FOREIGN_FLAGS |= {"--gc-sections"}

every_page = pytest.mark.parametrize("page", PAGES, ids=str)


@functools.cache
def text_of(*folders):
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    files = [path for path in files if "__pycache__" not in path.parts]
    return "\n".join(path.read_text(errors="replace") for path in files)


@functools.cache
def flags_of(*command):
    return set(FLAG.findall(subprocess.check_output([*command, "--help"], text=True)))


@every_page
def test_links_resolve(page):
    for link in page.links:
        if "://" not in link:
            name, _, anchor = link.partition("#")
            target = page.path.parent / name if name else page.path
            assert target.exists(), link
            assert not anchor or anchor in Page(target).anchors, link


def test_the_readme_lists_every_page():
    readme, *others = PAGES
    table = readme.prose.partition("## Manual")[2]
    assert [str(page) for page in others if f"(docs/{page})" not in table] == []


def test_the_readme_repeats_the_measured_speed_ups():
    page = (ROOT / "docs/performance.md").read_text()
    tables, _, rest = page.partition("<!-- bench speed -->")[2].partition("<!-- end -->")
    measured = re.findall(r"^\| \w.* (\d+\.\d\d) \| \d+% \|$", tables, re.MULTILINE)
    cell = re.compile(r"(?<=\| )\d+\.\d\d(?= \|)")
    on_other_cpus = cell.findall(rest.partition("\n#")[0])
    assert measured and cell.findall(PAGES[0].prose) == measured + on_other_cpus


def test_the_table_of_options_has_those_of_the_help(programs):
    table = (ROOT / "docs/command-line.md").read_text().partition("## Options")[2].split("\n#")[0]
    first_cells = re.findall(r"^\|(.*?)\|", table, re.MULTILINE)
    assert set(FLAG.findall(" ".join(first_cells))) == flags_of(programs / "qcc")


def test_the_manual_has_every_flag_of_qcc_opt(programs):
    shown = {flag for page in PAGES for flag in FLAG.findall(page.text)}
    assert flags_of(programs / "qcc-opt") - shown == set()


@every_page
def test_flags_exist(page, programs):
    known = FOREIGN_FLAGS | flags_of(programs / "qcc") | flags_of(programs / "qcc-opt")
    if re.search("tools/(dev )?bench", page.text):
        known |= flags_of(sys.executable, ROOT / "tools/bench")
        known |= set(FLAG.findall(text_of("tools/bench")))
    if str(page) == "testing.md":
        known |= set(FLAG.findall(text_of("tests") + (ROOT / "tools/dev").read_text()))
    assert set(FLAG.findall(page.text)) - known == set()


@every_page
def test_names_exist(page):
    name = re.compile(r"(?<![\w/])(?:qcc|QCC|rt|RT|ir|IR|fe|pass|PASS|cg|CG)_[A-Za-z]\w*")
    code = text_of(*SOURCE, "tests") + (ROOT / "CMakeLists.txt").read_text()
    words = set(name.findall(code)) | {f"pass_{p}" for p in re.findall(r"PASS\((\w+)\)", code)}
    assert set(name.findall(page.text)) - words == set()
    in_python = set(re.findall(r"(?<![\w/])qcc\.(\w\w+)", page.text)) - {"torch"}
    assert in_python - set(dir(qcc)) == set()


@every_page
def test_files_exist(page):
    folders = "|".join([*SOURCE, "tests", "docs"])
    paths = re.findall(rf"(?<![\w/.-])(?:{folders})/[\w/.-]*[\w/](?![\w/.-]*\*)", page.text)
    real = [path for path in paths if "NAME" not in path]
    assert [path for path in real if not (ROOT / path).exists()] == []
