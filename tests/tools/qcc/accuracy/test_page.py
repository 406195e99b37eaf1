"""The report's page, in headless Chromium."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest
from fragile import digits

NAMES = (
    "</script></pre></noscript><img src=x onerror=\"document.title='run'\">",
    "\x1b[2J\x9b\u202e<!-- @JSON@ &amp; \\u0041 層",
    "fc3",
)

# Added to the page, it reads what was drawn, and leaves that in the title.
INSPECTOR = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const names = () => all("tbody .name").map(cell => cell.textContent);
const seen = {title: document.title, images: all("img").length, ranked: names()};
for (const key of ["forward", "backward"]) {
  all("th button")[1].click();
  seen[key] = names();
}
const visible = selector => all(selector).filter(node => node.getBoundingClientRect().height > 0);
seen.marks = visible("#network circle").length;
seen.bands = visible("#histograms .band").length;
seen.bins = visible("#histograms .bin").length;
seen.summary = all("#outputs")[0].innerText;
seen.overflows = document.documentElement.scrollWidth > innerWidth;
document.title = encodeURIComponent(JSON.stringify(seen));
</script>"""


@pytest.fixture
def options(tmp_path):
    model, data = digits(tmp_path, NAMES[1], NAMES)
    return [model, f"--calibrate={data}"]


def inspect(page):
    page.write_bytes(page.read_bytes() + INSPECTOR.encode())
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={page.parent / 'profile'}"]
    command = ["chromium", *flags, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(unquote(re.search("<title>(.*?)</title>", dom)[1]))


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_draws_and_sorts(qcc, tmp_path, options):
    page = tmp_path / "report.html"
    report = json.loads(qcc.command(*options, f"--report={page}", "--json").stdout)["accuracy"]
    assert not re.search(r"https?:|<link|<img|url\(|<script[^>]* src", page.read_text("utf-8"))
    seen = inspect(page)
    assert (seen["title"], seen["images"]) == ("digits.onnx: accuracy", 0)
    assert seen["ranked"][0] == NAMES[1]
    assert seen["forward"] == seen["backward"][::-1] == list(NAMES)
    assert (seen["marks"], seen["bands"]) == (9, 3)
    assert seen["bins"] > 100
    assert f"{report['outputs'][0]['sqnr_db']:.1f} dB" in seen["summary"]
    assert not seen["overflows"]


def test_names_cannot_steer_a_terminal(qcc, options):
    done = qcc.command(*options, "--report=-")
    assert "?[2J??<!-- @JSON@ &amp; \\u0041 層" in done.stdout
    assert not re.search("[\x1b\x9b]", done.stdout + done.stderr)


def test_bytes_that_are_not_utf8(qcc, tmp_path):
    model, data = digits(tmp_path, names=("a___z", "fc2", "fc3"))
    model.write_bytes(model.read_bytes().replace(b"a___z", b"a\xed\xa0\x80z"))
    qcc.command(model, f"--input={data}", f"--report={tmp_path / 'r.json'}")
    report = json.loads((tmp_path / "r.json").read_text("utf-8"))
    assert report["layers"][0]["name"] == "a\ufffd\ufffd\ufffdz"
