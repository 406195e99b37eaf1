"""The manual's Python examples, run as their readers would."""

import re
import runpy
import subprocess
import sys

import numpy as np
import onnxruntime

import qcc


def test_ray_workers_find_the_ranges_and_digits_of_one_process(digits, examples):
    shown = subprocess.check_output(
        [sys.executable, examples / "sharded.py"], text=True, timeout=240
    )
    rows = re.findall(r"^(MinMax\S+): (\S+) to (\S+)$", shown, re.MULTILINE)
    alone = qcc.observe(digits.path, calibrate=digits.pixels, qconfig="minmax")
    assert len(rows) == 3
    assert {name: (float(low), float(high)) for name, low, high in rows} == alone.ranges
    model = qcc.compile(digits.path, calibrate=digits.pixels, qconfig="minmax")
    right = (model(digits.pixels).argmax(axis=1) == digits.labels).sum()
    assert f"{right} of 450 right, on 2 workers" in shown


def test_minilm_finds_sentences_by_meaning(examples, capsys):
    search = runpy.run_path(examples / "search.py")
    search["main"](search["QUESTIONS"])
    answers = capsys.readouterr().out.splitlines()[1::2]
    for answer, word in zip(answers, ["dough", "password", "refund", "fever"], strict=True):
        assert word in answer

    embed = search["Embedder"]()
    assert {layer.weight_dtype.name for layer in embed.model.layers} == {"int8"}
    found = embed(search["SENTENCES"])
    path = search["hf_hub_download"](search["REPOSITORY"], "onnx/model.onnx")
    peer = onnxruntime.InferenceSession(path)
    embed.model = lambda **inputs: peer.run(None, {k: np.array(v) for k, v in inputs.items()})[0]
    assert (found * embed(search["SENTENCES"])).sum(axis=1).min() > 0.99
