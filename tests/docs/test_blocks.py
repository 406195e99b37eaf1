"""Every block of code in the manual works as shown, or says why it is not run."""

import pytest

import stand_ins
from manual import PAGES, Page
from reader import Reader


@pytest.mark.parametrize("page", [page for page in PAGES if page.blocks], ids=str)
def test_page(page, folder, environment):
    if page.needs_pytorch:
        pytest.skip("tools/dev test-pytorch runs it")
    stand_ins.write(folder)
    if "smollm.qgen" in page.text:
        stand_ins.write_generator(folder)
    Reader(folder, environment, dict(stand_ins.NAMES)).read(page)


def test_no_fence_is_left_over():
    assert [str(page) for page in PAGES if "```" in page.prose] == []


WRONG = {
    "```\nqcc digits.qir\n```": "expected a mark",
    "    qcc digits.qir": "expected a mark",
    "<!-- not run: -->\n```text\nNo reason.\n```": "expected a mark",
    "```sh\nqcc absent.qir | cat\ntrue\n```": "absent.qir: error",
    "```console\n$ echo 3 layers in 5 ms\n2 layers in 5 ms\n```": "printed",
    "```console\n$ echo error: none\nerror: none\n```": "exited with 0",
    "```python\nassert 1 > 2, 'it ran'\n```": "it ran",
    '```c\nqcc_options_set(options, "speed", "1", &error);\n```': "no option 'speed'",
    "```c\nint main(void) { return 3; }\n```": "exited with 3",
    "```qir\n%y = rleu %x\n```": "unknown 'rleu'",
    "```qir\nmethod @f(%self) { return %y }\n```": "block.qir:",
    "```qconfig\nqconfig 1\nfc1 = flaot\n```": "flaot",
    "<!-- excerpt of: docs/examples/jit.c -->\n```c\nreturn failed;\n...\nint main\n```": "lacks",
}


@pytest.mark.parametrize("block", WRONG)
def test_a_wrong_block_fails(block, folder, environment):
    (folder / "page.md").write_text(f"# Page\n\n{block}\n")
    with pytest.raises(AssertionError, match=WRONG[block]):
        Reader(folder, environment, {}).read(Page(folder / "page.md"))
