"""Writing a file loses no other, wherever it is stopped."""

import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors.numpy import load_file, save_file


@pytest.fixture(autouse=True)
def folder(qcc, examples, monkeypatch):
    """The working folder, with the digits model in each format."""
    path = qcc.folder / "work"
    path.mkdir()
    monkeypatch.chdir(path)
    for name in ["digits.qir", "digits.safetensors", "digits-test.npz"]:
        shutil.copy(examples / name, path)
    for name in ["digits.onnx", "digits.qmod"]:
        qcc.command("digits.qir", "--quantize=none", "-o", name)
    return path


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(qcc, arguments, status, message):
    before = contents()
    assert message in qcc.command(*arguments, status=status).stderr
    assert contents() == before


def logits(qcc, model, *options):
    return qcc.run(model, {"pixels": np.eye(64, dtype=np.float32)}, *options)["logits"].tobytes()


# ---- Sources ----


@pytest.mark.parametrize("name", ["digits.onnx", "digits.qmod", "digits.qir"])
def test_the_model_is_not_replaced(qcc, name):
    Path(f"link-{name}").symlink_to(name)
    for source, target in [(name, name), (name, f"link-{name}"), (f"link-{name}", f"./{name}")]:
        assert_refused(qcc, [source, "-o", target], 2, f"{target}: error: -o would replace")


@pytest.mark.parametrize(
    "options",
    [
        "--input=digits-test.npz --output=digits-test.npz",
        "--input=pixels=digits-test.npz --output=./digits-test.npz",
        "--calibrate=digits-test.npz --output=digits-test.npz",
        "--calibrate=. --output=digits-test.npz",
        "--calibrate=samples --output=digits-test.npz",
        "--calibrate=samples --output=samples/link.npz",
        "--qconfig=a.qconfig --save-qconfig=a.qconfig",
        "--input=digits-test.npz --report=link.txt",
    ],
)
def test_other_sources_are_not_replaced(qcc, options):
    Path("a.qconfig").write_text("qconfig 1\n")
    Path("link.txt").symlink_to("digits.qir")
    Path("samples").mkdir()
    Path("samples/link.npz").symlink_to("../digits-test.npz")
    assert_refused(qcc, ["digits.qir", *options.split()], 2, "; choose another name")


def test_the_weights_of_the_source_are_not_replaced(qcc):
    qcc.command("digits.qir", "--quantize=none", "-o", "model.qir")
    Path("model.qir").rename("float.qir")
    assert_refused(qcc, ["float.qir", "-o", "model.qir"], 2, "model.safetensors: error: the model")


@pytest.mark.parametrize("option", ["-o=data.onnx", "--output=data.npy", "--report=data.json"])
def test_external_data_is_not_replaced(qcc, option):
    model, name = onnx.load("digits.onnx"), option.split("=")[1]
    onnx.save(model, "split.onnx", save_as_external_data=True, location=name)
    arguments = ["split.onnx", "--input=digits-test.npz", option]
    assert_refused(qcc, arguments, 2, "was read from this file")


# ---- Side files ----


def checkpoint(qcc):
    save_file({"w": np.ones(3, np.float32)}, "model.safetensors")


def link_to_a_checkpoint(qcc):
    Path("model.safetensors").symlink_to("digits.safetensors")


def link_to_another_output(qcc):
    Path("other").mkdir()
    qcc.command("digits.qir", "--quantize=none", "-o", "other/model.qir")
    Path("model.safetensors").symlink_to("other/model.safetensors")


def renamed_output(qcc):
    qcc.command("digits.qir", "--quantize=none", "-o", "other.qir")
    Path("other.safetensors").rename("model.safetensors")


def model_by_hand(qcc):
    shutil.copy("digits.safetensors", "model.safetensors")
    text = Path("digits.qir").read_text()
    Path("model.qir").write_text(text.replace("digits.safetensors", "model.safetensors"))


@pytest.mark.parametrize(
    "obstacle",
    [checkpoint, link_to_a_checkpoint, link_to_another_output, renamed_output, model_by_hand],
)
def test_foreign_weights_are_not_replaced(qcc, obstacle):
    obstacle(qcc)
    assert_refused(qcc, ["digits.onnx", "-o", "model.qir"], 1, "qcc did not write this file")


def test_the_header_of_another_object_is_not_replaced(qcc):
    qcc.command("digits.qir", "-o", "other.o")
    Path("model.h").symlink_to("other.h")
    assert_refused(qcc, ["digits.qir", "-o", "model.o"], 1, "model.h: error: ")


@pytest.mark.parametrize("stem", ["model", 'a "b" 100% \\ \u00e9'])
def test_an_output_replaces_its_own_weights(qcc, stem):
    before = set(contents())
    for mode in ["--quantize=none", "--quantize=dynamic"]:
        qcc.command("digits.qir", mode, "-o", f"{stem}.qir")
        assert logits(qcc, f"{stem}.qir", "--quantize=none") == logits(qcc, "digits.qir", mode)
    assert set(contents()) - before == {Path(f"{stem}.qir"), Path(f"{stem}.safetensors")}
    assert load_file(f"{stem}.safetensors")


def test_a_mismatched_pair_does_not_run(qcc):
    weights = load_file("digits.safetensors")
    qcc.command("digits.qir", "-o", "model.qir")
    text = Path("model.qir").read_bytes()
    save_file({name: 2 * tensor for name, tensor in weights.items()}, "digits.safetensors")
    qcc.command("digits.qir", "-o", "model.qir")
    Path("model.qir").write_bytes(text)
    message = qcc.command("model.qir", status=1).stderr
    assert "model.qir:2:9: error: expected model.safetensors to have the id" in message


# ---- Signals ----


@pytest.fixture(scope="module")
def interrupter(build_preload):
    return build_preload("interrupt.c")


def interrupted(qcc, interrupter, number, at, *arguments, call="rename", **more):
    """Whether the command got as far as that call's number `at`, and so was sent the signal."""
    settings = {"LD_PRELOAD": interrupter, "INTERRUPT_SIGNAL": int(number), "INTERRUPT_AT": at}
    settings |= {"INTERRUPT_CALL": call, "TMPDIR": Path.cwd(), **more}
    done = subprocess.run(
        [qcc.path, *arguments],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # The shell may ignore it.
    )
    assert done.returncode in (0, -number)
    return done.returncode != 0


def test_a_kill_leaves_a_whole_model(qcc, interrupter):
    weights = load_file("digits.safetensors")
    save_file({name: 2 * tensor for name, tensor in weights.items()}, "digits.safetensors")
    old, new = logits(qcc, "digits.qmod"), logits(qcc, "digits.qir")
    found = []
    for at in itertools.count():
        qcc.command("digits.qmod", "-o", "model.qir")
        killed = interrupted(qcc, interrupter, signal.SIGKILL, at, "digits.qir", "-o", "model.qir")
        found.append({old: "old", new: "new"}.get(logits(qcc, "model.qir"), "a mixture"))
        if not killed:
            break
    assert found == ["old", "new", "new", "new"]


def test_a_stand_in_for_private_weights_is_private(qcc, interrupter):
    qcc.command("digits.qir", "-o", "model.qir")
    Path("model.safetensors").chmod(0o600)
    assert interrupted(qcc, interrupter, signal.SIGKILL, 1, "digits.qir", "-o", "model.qir")
    assert [path.stat().st_mode & 0o777 for path in Path().glob("qcc-*.weights")] == [0o600]


def test_the_next_save_removes_a_stand_in(qcc, interrupter):
    for name in ["other.qir", "model.qir"]:
        qcc.command("digits.qir", "-o", name)
        assert interrupted(qcc, interrupter, signal.SIGKILL, 1, "digits.qir", "-o", name)
    qcc.command("digits.qir", "--quantize=none", "-o", "model.qir")
    (left,) = Path().glob("qcc-*.weights")
    assert left.name in Path("other.qir").read_text()


OUTPUTS = ["-o=m.qir", "-o=m.qmod", "-o=m.o", "--output=m.npz"]


@pytest.mark.parametrize("option", [*OUTPUTS, "-o=m.onnx", "--output=m.npy", "--report=m.html"])
def test_a_kill_while_writing_leaves_no_temporary_file(qcc, interrupter, option):
    try:
        os.close(os.open(".", os.O_TMPFILE | os.O_WRONLY))
    except OSError:
        pytest.skip("this file system has no unnamed files")
    arguments = ["digits.qir", "--input=digits-test.npz", option]
    for _ in ["a new file", "an old one"]:
        before = contents()
        for at in itertools.count():
            if not interrupted(qcc, interrupter, signal.SIGKILL, at, *arguments, call="fsync"):
                break
            assert contents() == before
        assert at > 0


@pytest.mark.parametrize("system", [{}, {"NO_UNNAMED_FILES": 1}])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("option", OUTPUTS)
def test_an_interrupt_leaves_no_temporary_file(qcc, interrupter, number, option, system):
    qcc.command("digits.qir", option)
    before = set(Path().iterdir())
    for at in itertools.count():
        if not interrupted(qcc, interrupter, number, at, "digits.qir", option, **system):
            break
        assert set(Path().iterdir()) == before
    assert at > 0


def test_an_interrupt_while_linking_leaves_no_folder(qcc):
    """This compiler does as Ctrl-C would: it interrupts both qcc and itself."""
    compiler = qcc.folder / "compiler"
    compiler.write_text("#!/bin/bash\nkill -INT $PPID $$\ntouch survived\n")
    compiler.chmod(0o700)
    before = set(Path().iterdir())
    done = subprocess.run(
        [qcc.path, "digits.qir", "-o", "m.so"],
        env=os.environ | {"CC": str(compiler), "TMPDIR": str(Path.cwd())},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == -signal.SIGINT
    assert set(Path().iterdir()) == before
