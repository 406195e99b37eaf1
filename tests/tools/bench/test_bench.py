"""The benchmark's arithmetic on made-up times, and one real run, whose times are not judged."""

import itertools
import json
import os
import subprocess
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import onnxruntime
import pytest

import chart
import contender
import cpu
import jobs
import page
import passages
import plan
import race
import results
import stack_onnx
import standalone
import topics
from catalog import MODELS
from contender import PEERS, Setup, peers_of
from cpu import Cpu
from results import Case, Record, Results
from stacks import STACKS
from worker import JobError, Worker

ROOT = Path(__file__).resolve().parents[3]
USUAL = plan.Sizes([], [], [])


def on_a_cpu():
    return Results(Cpu("a CPU", "AVX2"), {"qcc": "1", "ort": "2", "openvino": "3", "torch": "4"})


def rows(kept, topic):
    """What follows the caption and the table's heading."""
    return topics.blocks(kept)[topic].splitlines()[4:]


def timed(**seconds):
    return {name: {"seconds": s, "ratio": s / seconds["qcc"]} for name, s in seconds.items()}


def headline(**seconds):
    figures = timed(**seconds, peak=0.01)
    figures["qcc"]["multiply_adds"] = 10**8
    figures["peak"] |= {"multiply_adds": 10**9, "instruction": "mul"}
    return Record("a", figures)


@pytest.fixture
def made_up():
    kept = on_a_cpu()
    kept.add(Case("int8", "vit", 1, 0, 1), headline(qcc=0.004, ort=0.002, torch=0.016))
    kept.add(Case("int8", "bert", 1, 128, 1), headline(qcc=0.002, ort=0.032, torch=0.016))
    kept.add(Case("int8", "bert", 1, 16, 1), Record("a", timed(qcc=0.002, ort=0.003)))
    kept.add(Case("int8", "t5", 1, 128, 2), Record("a", timed(qcc=0.004, ort=0.005), "c0ffee"))
    return kept


def test_the_speed_up_is_over_each_models_fastest_peer(made_up):
    assert rows(made_up, "speed") == [
        "| bert | 1 | 128 | 1 | 2.00 | 32.0 | 16.0 | 8.00 | 50% |",
        "| vit | 1 |  | 1 | 4.00 | 2.00 | 16.0 | 0.50 | 25% |",
        "| **Geometric mean** |  |  | 1 |  |  |  | **2.00** |  |",
        "",
        "The peak, of mul, is 100 GMAC/s on 1 thread.",
    ]


def test_other_shapes_and_models_have_their_own_tables(made_up):
    assert rows(made_up, "shapes") == ["| bert | 1 | 16 | 1 | 2.00 | 3.00 | 1.50 |"]
    assert rows(made_up, "further") == ["| t5 | 1 | 128 | 2 | 4.00 | 5.00 | 1.25 |"]


def test_winograds_memory_is_given_apart():
    sizes = {"standalone": 50, "no-winograd": 20, "ort": 30}
    figures = {name: {"mebibytes": size} for name, size in sizes.items()}
    kept = on_a_cpu()
    kept.add(Case("footprint", "resnet18", 1, 0, 2), Record("a", figures))
    assert rows(kept, "memory") == ["| resnet18 | 1 | 2 | 20.0 | 30.0 | 30.0 |"]


def test_a_table_names_its_own_commit_peers_and_notes(made_up):
    made_up.notes = {"t5": "unfused", "mpnet": "not in this table"}
    caption, _, note = topics.blocks(made_up)["further"].split("\n\n")
    assert caption == "**AVX2**: a CPU, with qcc 1 at commit c0ffee, ONNX Runtime 2."
    assert note == "t5: unfused."


def test_the_sweep_is_given_as_its_mean_and_its_least():
    kept, names = on_a_cpu(), ["ocr", *(stack.name for stack in STACKS[:3])]
    for name, theirs in zip(names, [0.001, 0.016, 0.002, 0.032], strict=True):
        kept.add(Case("convolutions", name, 1, 0, 2), Record("a", timed(qcc=0.004, ort=theirs)))
    assert rows(kept, "convolutions") == [
        "| ocr | 1 | 2 | 4.00 | 1.00 | 0.25 |",
        "| Sweep of 3: geometric mean |  | 2 |  |  | 2.52 |",
        f"| Sweep of 3: least, {names[2]} | 1 | 2 | 4.00 | 2.00 | 0.50 |",
    ]


def test_a_padded_batch_shows_its_padding():
    kept, figures = on_a_cpu(), timed(qcc=0.1, ort=0.3, openvino=0.25)
    figures["qcc"] |= {"length": 150, "padding": 0.404}
    kept.add(Case("padded", "reranker", 32, 0, 1), Record("a", figures))
    assert rows(kept, "padded") == [
        "| reranker | 32 | 150 | 40% | 1 | 100.0 | 300.0 | 250.0 | 2.50 |"
    ]


def test_accuracy_has_a_mean_and_a_worst_and_marks_a_partial_column():
    kept = on_a_cpu()
    for model, scores in {
        "bert": {"qcc": 20, "ort": 9, "torch": 5},
        "densenet": {"qcc": 30, "qcc-no-data": 16, "ort": 3},
    }.items():
        figures = {name: {"sqnr": sqnr} for name, sqnr in scores.items()}
        kept.add(Case("accuracy", model), Record("a", figures))
    assert rows(kept, "accuracy") == [
        "| bert | 20.0 | 20.0 | 9.0 | 5.0 |",
        "| densenet | 16.0 | 30.0 | 3.0 |  |",
        "| **Mean of 2** | 18.0 | 25.0 | 6.0 | 5.0 (of 1) |",
        "| **Worst** | 16.0 | 20.0 | 3.0 | 5.0 (of 1) |",
    ]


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
    text = "a\n<!-- bench memory -->\nold\n<!-- end -->\n<!-- bench y -->\nkept\n<!-- end -->\n"
    assert page.fill(text, {"memory": "new"}, "AMX") == text.replace("old", "new\n")
    with pytest.raises(ValueError, match="bench memory"):
        page.fill(text.replace("<!-- end -->\n", "", 1), {"memory": "new"}, "AMX")


def test_each_kind_of_cpu_rewrites_only_its_own_table():
    text = "<!-- bench speed -->\n<!-- end -->"
    for kind, table in [("AVX2", "a"), ("AVX-512", "b"), ("AVX-512 VNNI", "c"), ("AVX-512", "d")]:
        text = page.fill(text, {"speed": table}, kind)
    assert text == (
        "<!-- bench speed -->\n<!-- on AVX-512 VNNI -->\nc\n\n"
        "<!-- on AVX-512 -->\nd\n\n<!-- on AVX2 -->\na\n\n<!-- end -->"
    )


def test_the_manual_has_a_place_for_every_table():
    text = (ROOT / "docs" / page.PAGE).read_text()
    filled = page.fill(text, dict.fromkeys(topics.TOPICS, "A NEW TABLE"), "baseline")
    assert filled.count("A NEW TABLE") == len(topics.TOPICS)
    assert filled.count("<!-- on AVX2 -->") == text.count("<!-- on AVX2 -->")


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("sse2", "baseline"),
        ("avx2 avx512bw", "AVX-512"),
        ("avx2 avx512bw avx_vnni avx512_vnni", "AVX-512 VNNI"),
    ],
)
def test_a_cpus_kind_is_its_best_instruction(flags, kind):
    assert cpu.described_by(f"model name\t: A chip\nflags\t: {flags}\n") == Cpu("A chip", kind)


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


def test_a_named_model_goes_to_the_part_that_has_it():
    named = [MODELS["t5"], MODELS["ocr"], MODELS["reranker"]]
    found = {(case.model, case.kind, case.batch) for case in plan.cases([], named, USUAL)}
    assert found == {("t5", "int8", 1), ("ocr", "convolutions", 1), ("reranker", "padded", 32)}
    with pytest.raises(ValueError, match="ocr is not in --accuracy: try --convolutions"):
        plan.cases(["accuracy"], named, USUAL)


def test_accuracy_is_of_published_models_beside_two_peers_at_least():
    models = [MODELS[case.model] for case in plan.cases(["accuracy"], [], USUAL)]
    assert len({model.source for model in models}) == len(models) >= 15
    assert all(model.source and len(peers_of(model, PEERS)) >= 2 for model in models)


def test_passages_are_dealt_once_each_and_ordered_by_padding():
    batches = passages.batches(32, len)
    dealt = [text for batch in batches for text in batch]
    assert len(set(dealt)) == len(dealt) == 32 * len(batches) > 64
    shares = [1 - np.mean([*map(len, batch)]) / max(map(len, batch)) for batch in batches]
    assert shares == sorted(shares)


@pytest.mark.parametrize("stack", STACKS, ids=lambda stack: stack.name)
def test_a_network_of_the_sweep_has_the_shape_that_its_name_says(stack, tmp_path):
    stack_onnx.write(stack, tmp_path / "stack.onnx")
    size = 4 * stack.stride ** (len(stack.channels) - 1)
    x = np.ones((2, stack.channels[0], *[size] * stack.rank), np.float32)
    (y,) = onnxruntime.InferenceSession(tmp_path / "stack.onnx").run(None, {"x": x})
    expected = size * size // 4 if stack.transposed else 4
    assert y.shape == (2, stack.channels[-1], *[expected] * stack.rank)


def test_a_worker_is_stopped_between_jobs_and_survives_failures():
    with Worker("peer") as worker:
        assert worker.call(abs, -3) == 3
        assert "State:\tT" in Path(f"/proc/{worker.pid}/status").read_text()
        with pytest.raises(JobError, match="peer: sleep length must be non-negative"):
            worker.call(time.sleep, -1)
        with pytest.raises(JobError, match="peer: its process ended with status 7"):
            worker.call(os._exit, 7)
        assert worker.call(abs, -4) == 4


def test_the_timed_inputs_outlive_the_job_that_brought_them(monkeypatch):
    session = SimpleNamespace(run=lambda inputs: np.ones(1), bind=lambda inputs: lambda: None)
    monkeypatch.setattr(
        contender, "find", lambda _: SimpleNamespace(open_session=lambda _: session)
    )
    inputs = {"x": np.zeros(1)}
    array = weakref.ref(inputs["x"])
    jobs.hold("peer", Setup(Path()), inputs, np.ones(1))
    del inputs
    assert array() is not None


def test_a_standalone_model_gives_the_commands_output(qcc, examples, tmp_path):
    qcc.command(examples / "digits.qir", "-o", tmp_path / "model.so")
    inputs = {"pixels": np.random.default_rng(0).random((3, 64), np.float32)}
    found = standalone.Session(Setup(tmp_path / "model.so", threads=1)).run(inputs)
    np.testing.assert_array_equal(found, *qcc.run(examples / "digits.qir", inputs).values())


def test_a_whole_run(qcc, tmp_path):
    (tmp_path / page.PAGE).write_text((ROOT / "docs" / page.PAGE).read_text())
    command = [sys.executable, ROOT / "tools" / "bench", f"--build={qcc.path.parents[1]}"]
    command += ["mlp", STACKS[-1].name, "--speed", "--float", "--convolutions", "--accuracy"]
    flags = ["--peers=ort", "--threads=1", "--rounds=1"]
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
    assert found["convolutions"]["qcc"]["sqnr"] > 100
    for kind, name in itertools.product(["int8", "accuracy"], ["qcc", "ort"]):
        assert 25 < found[kind][name]["sqnr"] < 50  # Quantized, and right.
    manual = (tmp_path / page.PAGE).read_text()
    assert all(line in manual for line in done.stdout.splitlines() if not line.startswith("###"))
    assert (tmp_path / page.chart_name(cpu.this().kind)).exists()
