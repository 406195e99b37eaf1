"""The benchmark's arithmetic on made-up times, and one real run, whose times are not judged."""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import chart
import page
import plan
import race
import results
import standalone
import tables
from catalog import MODELS
from contender import Setup
from results import Case, Record, Results
from worker import JobError, Worker

ROOT = Path(__file__).resolve().parents[3]


def timed(**seconds):
    return {name: {"seconds": s, "ratio": s / seconds["qcc"]} for name, s in seconds.items()}


def headline(**seconds):
    figures = timed(**seconds, peak=0.01)
    figures["qcc"]["multiply_adds"] = 10**8
    figures["peak"] |= {"multiply_adds": 10**9, "instruction": "mul"}
    return Record("a", figures)


@pytest.fixture
def made_up():
    kept = Results("a CPU", {"qcc": "1", "ort": "2"})
    kept.add(Case("int8", "vit", 1, 0, 1), headline(qcc=0.004, ort=0.002, torch=0.016))
    kept.add(Case("int8", "bert", 1, 128, 1), headline(qcc=0.002, ort=0.032, torch=0.016))
    kept.add(Case("int8", "bert", 1, 16, 1), Record("a", timed(qcc=0.002, ort=0.003)))
    kept.add(Case("int8", "t5", 1, 128, 2), Record("a", timed(qcc=0.004, ort=0.005)))
    return kept


def test_the_speed_up_is_over_each_models_fastest_peer(made_up):
    assert tables.blocks(made_up)["speed"].splitlines()[2:] == [
        "| bert | 1 | 128 | 1 | 2.00 | 32.0 | 16.0 | 8.00 | 50% |",
        "| vit | 1 |  | 1 | 4.00 | 2.00 | 16.0 | 0.50 | 25% |",
        "| **Geometric mean** |  |  | 1 |  |  |  | **2.00** |  |",
        "",
        "The peak, of mul, is 100 GMAC/s on 1 thread.",
    ]


def test_other_shapes_and_models_have_their_own_tables(made_up):
    blocks = tables.blocks(made_up)
    assert blocks["shapes"].splitlines()[2:] == ["| bert | 1 | 16 | 1 | 2.00 | 3.00 | 1.50 |"]
    assert blocks["further"].splitlines()[2:] == ["| t5 | 1 | 128 | 2 | 4.00 | 5.00 | 1.25 |"]


def test_winograds_memory_is_given_apart():
    sizes = {"standalone": 50, "no-winograd": 20, "ort": 30}
    figures = {name: {"mebibytes": size} for name, size in sizes.items()}
    kept = Results("", records={Case("footprint", "resnet18", 1, 0, 2): Record("a", figures)})
    assert tables.blocks(kept)["memory"].endswith("| resnet18 | 1 | 2 | 20.0 | 30.0 | 30.0 |")


def test_bars_are_as_long_as_speeds(made_up):
    boxes = ElementTree.fromstring(chart.svg(made_up)).findall("{*}rect")
    bars = [float(box.get("width")) for box in boxes if box.get("height") == str(chart.BAR - 1)]
    assert [bar / bars[2] for bar in bars] == pytest.approx([8, 0.5, 1, 0.5, 1, 0.125], rel=0.02)


def test_runs_merge_only_while_qcc_is_the_same(made_up, tmp_path):
    path, case = tmp_path / "results.json", Case("int8", "bert", 1, 16, 1)
    made_up.save(path)
    kept = results.load(path)
    assert kept == made_up
    kept.add(case, Record("a", timed(qcc=1, torch=2)))
    assert set(kept.records[case].figures) == {"qcc", "ort", "torch"}
    kept.add(case, Record("b", timed(qcc=1, torch=2)))
    assert set(kept.records[case].figures) == {"qcc", "torch"}


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"cpu": "", "records": [{"case": 1}]}'])
def test_other_files_are_refused(tmp_path, text):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(ValueError, match=r"other\.json: expected the benchmark's results"):
        results.load(tmp_path / "other.json")


def test_only_marked_text_is_replaced():
    text = "a\n<!-- bench x -->\nold\n<!-- end -->\n<!-- bench y -->\nkept\n<!-- end -->\n"
    assert page.fill(text, {"x": "new"}) == text.replace("old", "new\n")
    with pytest.raises(ValueError, match="bench x"):
        page.fill(text.replace("<!-- end -->\n", "", 1), {"x": "new"})


def test_a_race_rotates_and_keeps_each_contenders_fastest_variant():
    log = []

    def turn(name, *times):
        cycle = itertools.cycle(times)
        return lambda: log.append(name) or next(cycle)

    turns = {
        ("qcc", ""): turn("q", 1),
        ("peer", "slow"): turn("s", 9),
        ("peer", "close"): turn("c", 2.1, 2.1, 1.9, 2.1),
        ("peer", "best"): turn("b", 2),
    }
    times = race.run(turns, race.Budget(0, rounds=4))
    assert times == {("qcc", ""): [1] * 4, ("peer", "best"): [2] * 4}
    assert "".join(log) == "qscb" + "scbq" + "bqc" + "qcb"


def test_a_slow_spell_does_not_move_the_ratio():
    assert race.ratio([2, 20, 20], [1, 1, 10]) == 2


def test_only_texts_have_lengths():
    found = plan.cases(["shapes"], [MODELS["bert"], MODELS["vit"]], plan.Sizes([], [], [1]))
    assert [(case.batch, case.length) for case in found] == [(8, 128), (1, 16), (1, 512), (8, 0)]


def test_a_worker_is_stopped_between_jobs_and_survives_failures():
    with Worker("peer") as worker:
        assert worker.call(abs, -3) == 3
        assert "State:\tT" in Path(f"/proc/{worker.pid}/status").read_text()
        with pytest.raises(JobError, match="peer: sleep length must be non-negative"):
            worker.call(time.sleep, -1)
        with pytest.raises(JobError, match="peer: its process ended with status 7"):
            worker.call(os._exit, 7)
        assert worker.call(abs, -4) == 4


def test_a_standalone_model_gives_the_commands_output(qcc, examples, tmp_path):
    qcc.command(examples / "digits.qir", "-o", tmp_path / "model.so")
    inputs = {"pixels": np.random.default_rng(0).random((3, 64), np.float32)}
    found = standalone.Session(Setup(tmp_path / "model.so", threads=1)).run(inputs)
    np.testing.assert_array_equal(found, *qcc.run(examples / "digits.qir", inputs).values())


def test_a_whole_run(qcc, tmp_path):
    (tmp_path / page.PAGE).write_text((ROOT / "docs" / page.PAGE).read_text())
    command = [sys.executable, ROOT / "tools" / "bench", f"--build={qcc.path.parents[1]}"]
    flags = ["mlp", "--speed", "--float", "--accuracy", "--peers=ort", "--threads=1", "--rounds=1"]
    done = subprocess.run(
        [*command, *flags, f"--python={sys.executable}", f"--docs={tmp_path}"],
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr

    records = json.loads((tmp_path / "qcc" / "bench" / "results.json").read_text())["records"]
    found = {record["case"]["kind"]: record["figures"] for record in records}
    assert found["int8"]["qcc"]["multiply_adds"] == 512 * 1024 + 1024 * 1024 + 1024 * 256
    assert found["f32"]["qcc"]["sqnr"] > 100
    for kind, name in itertools.product(["int8", "accuracy"], ["qcc", "ort"]):
        assert 25 < found[kind][name]["sqnr"] < 50  # Quantized, and right.
    manual = (tmp_path / page.PAGE).read_text()
    assert all(line in manual for line in done.stdout.splitlines() if not line.startswith("###"))
    assert (tmp_path / page.CHART).exists()
