"""The cache gives what a fresh compilation would, whatever has happened to it or to the model."""

import json
import os
import shutil
import stat
import subprocess

import numpy as np
import onnx
import onnx.parser
import pytest


class Cached:
    """The digits model in a folder of its own, with a cache."""

    def __init__(self, qcc, examples):
        self.qcc, self.folder = qcc, qcc.folder / "caches" / "qcc" / "compiled"
        for name in ["digits.qir", "digits.safetensors", "digits-test.npz"]:
            shutil.copy(examples / name, qcc.folder)
        self.model, self.data = qcc.folder / "digits.qir", qcc.folder / "digits-test.npz"

    def run(self, *options):
        """Returns whether the model came from the cache, and its output."""
        output = self.qcc.folder / "output.npy"
        done = self.qcc.command(
            self.model, f"--input={self.data}", f"--output={output}", "--json", *options
        )
        return json.loads(done.stdout)["cached"], output.read_bytes()

    def expect(self, cached, *options):
        assert self.run(*options) == (cached, self.run(*options, "--no-cache")[1])

    def entries(self):
        return {path: path.stat().st_ino for path in self.folder.iterdir()}


@pytest.fixture
def cache(qcc, examples, monkeypatch):
    monkeypatch.delenv("QCC_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(qcc.folder / "caches"))
    return Cached(qcc, examples)


def test_a_second_run_makes_nothing_again(cache):
    cache.run("--no-cache")
    assert not cache.folder.exists()
    cache.expect(False, "--cpu=haswell")
    entries = cache.entries()
    assert {"model", "code", "weights"} <= {path.suffixes[0][1:] for path in entries}
    cache.expect(True, "--cpu=haswell", "--threads=3")
    assert cache.entries() == entries


def test_the_same_bytes_in_another_shape_are_packed_anew(cache):
    codes = np.random.default_rng(0).integers(-128, 128, 64 * 128, np.int8)
    path = cache.qcc.folder / "layer.qir"
    for channels, depth in [(64, 128), (128, 64)]:
        weight = codes.reshape(channels, depth)
        path.write_text(f"""module @m {{ method @forward(%self, %x: u8[n, {depth}]) {{
            %w = constant {weight.tolist()} : i8[{channels}, {depth}]
            %y = linear_int8 %x, %w, 0
            return %y }} }}""")
        x = np.random.default_rng(1).integers(0, 256, (8, depth), np.uint8)
        (y,) = cache.qcc.run(path, {"x": x}, "--cpu=haswell").values()
        np.testing.assert_array_equal(y, x.astype(np.int32) @ weight.T)
    assert sum(path.suffixes[0] == ".weights" for path in cache.entries()) == 2


def test_each_option_has_its_own_entry(cache):
    choices = [[], ["--qconfig=fc1=float"], ["--qconfig=fc2=float"], [f"--calibrate={cache.data}"]]
    for cached in [False, True]:
        for options in choices:
            cache.expect(cached, *options)
    cache.expect(True, "--cpu=x86-64")
    assert "fused" in cache.qcc.command(cache.model, "--print-after=all").stderr


def test_written_files_do_not_depend_on_it(cache):
    option = f"--calibrate={cache.data}"
    cache.run(option)
    path, contents = cache.qcc.folder / "out.onnx", set()
    for choice in [[], ["--no-cache"]]:
        cache.qcc.command(cache.model, option, "-o", path, *choice)
        contents.add(path.read_bytes())
    assert len(contents) == 1


def test_a_changed_qconfig_file_is_noticed(cache):
    path = cache.qcc.folder / "choice.qconfig"
    for layer in ["fc1", "fc2"]:
        cache.run(f"--qconfig={layer}=float", f"--save-qconfig={path}", "--no-cache")
        cache.expect(False, f"--qconfig={path}")
        cache.expect(True, f"--qconfig={path}")


def change_in_place(path, position):
    """Leaves the size and the time as they were."""
    before, contents = path.stat(), bytearray(path.read_bytes())
    contents[position] ^= 0x10
    path.write_bytes(contents)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_changed_weights_or_data_are_noticed(cache):
    pixels = np.load(cache.data)["pixels"]
    samples = cache.qcc.folder / "samples"
    samples.mkdir()
    np.save(samples / "a.npy", pixels[:8] / 4)
    option = f"--calibrate={samples}"
    cache.expect(False, option)
    change_in_place(cache.qcc.folder / "digits.safetensors", -2)
    cache.expect(False, option)
    np.save(samples / "b.npy", pixels[8:16])
    cache.expect(False, option)
    cache.expect(True, option)


def test_changed_external_data_is_noticed(cache):
    graph = "g (float[n, 64] pixels) => (float[n, 32] y) { y = MatMul(pixels, w) }"
    cache.model = cache.qcc.folder / "external.onnx"
    for seed in [0, 1]:
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 18]> {graph}')
        weight = np.random.default_rng(seed).standard_normal((64, 32), np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, "w"))
        (cache.qcc.folder / "w.bin").unlink(missing_ok=True)
        onnx.save(model, cache.model, save_as_external_data=True, location="w.bin")
        cache.expect(False)
        cache.expect(True)


@pytest.mark.parametrize("damage", ["flip", "cut", "empty", "remove", "swap"])
def test_damaged_entries_are_made_again(cache, damage):
    expected = cache.run()[1]
    paths = list(cache.entries())
    for path, other in zip(paths, paths[1:] + paths[:1], strict=True):
        if damage == "flip":
            change_in_place(path, path.stat().st_size // 2)
        elif damage == "remove":
            path.unlink()
        else:
            cut = path.read_bytes()[:-1] if damage == "cut" else b""
            path.write_bytes(other.read_bytes() if damage == "swap" else cut)
        assert cache.run()[1] == expected
    assert cache.run() == (True, expected)


def test_errors_still_point_into_the_source(cache):
    model = cache.qcc.folder / "lookup.qir"
    model.write_text("""module @m {
      attr @table: f32[2, 1] = [[1.0], [2.0]]
      method @forward(%self, %ids: i64[n]) -> f32[n, 1] {
        %table = get_attr %self, @table
        %y = index_select %table, %ids, dim = 0
        return %y
      }
    }""")
    np.save(cache.qcc.folder / "ids.npy", np.array([2]))
    option = f"--input={cache.qcc.folder / 'ids.npy'}"
    first, second = (cache.qcc.command(model, option, status=1).stderr for _ in range(2))
    assert "lookup.qir:5:" in first
    assert first == second


def test_it_keeps_to_its_size_and_to_its_own_files(cache):
    cache.run()
    mine, old = cache.folder / "notes.txt", cache.folder / f"{'0' * 32}.code.qcache"
    abandoned = cache.folder / ".qcc-1-0.tmp"
    for path in [mine, old, abandoned]:
        path.write_bytes(bytes(990_000))
        os.utime(path, (0, 0))
    cache.run("--cache-size=1", "--qconfig=fc1=float")
    assert (mine.exists(), old.exists(), abandoned.exists()) == (True, False, False)
    assert sum(path.stat().st_size for path in cache.entries() if path != mine) <= 1_000_000
    cache.expect(True)


def test_what_was_read_last_is_kept(cache):
    cache.run()
    for path in cache.entries():
        os.utime(path, (0, 0))
    newer = cache.folder / f"{'0' * 32}.code.qcache"
    newer.write_bytes(bytes(999_000))
    os.utime(newer, (1, 1))
    cache.expect(True)
    cache.run("--cache-size=1", "--qconfig=fc1=float")
    assert not newer.exists()
    cache.expect(True)


# ---- Trust ----


def open_to_the_group(path):
    path.chmod(path.stat().st_mode | 0o020)


def open_to_all(path):
    path.chmod(path.stat().st_mode | 0o002)


def give_away(path):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(path, 12345, -1)


def replace_by_link(path):
    path.symlink_to(path.rename(path.parent.parent / path.name))


@pytest.mark.parametrize("expose", [open_to_the_group, open_to_all, give_away])
def test_a_folder_that_others_can_write_is_not_used(cache, expose):
    cache.run()
    entries = cache.entries()
    expose(cache.folder)
    cache.expect(False)
    cache.run("--qconfig=fc1=float")
    assert cache.entries() == entries


@pytest.mark.parametrize("expose", [open_to_the_group, open_to_all, give_away, replace_by_link])
@pytest.mark.parametrize("kind", ["code", "model"])
def test_an_entry_that_others_can_write_is_made_again(cache, expose, kind):
    cache.run()
    (path,) = cache.folder.glob(f"*.{kind}.qcache")
    expose(path)
    cache.expect(kind != "model")
    assert (path.lstat().st_mode, path.lstat().st_uid) == (stat.S_IFREG | 0o600, os.geteuid())


def test_it_works_for_a_user_who_shares_with_a_group(cache):
    before = os.umask(0o002)
    try:
        (cache.qcc.folder / "caches").mkdir(0o775)
        cache.expect(False)
        cache.expect(True)
    finally:
        os.umask(before)


def test_a_folder_that_is_swapped_meanwhile_is_not_used(cache, run_meddled):
    """The swap comes just after qcc has found the first folder private."""
    cache.run()
    other = cache.folder.with_name("other")
    cache.folder.rename(other)
    other.chmod(0o777)
    cache.folder.mkdir(0o700)
    swap = f"mv {cache.folder} {cache.folder}.old && mv {other} {cache.folder}"
    done = run_meddled([cache.qcc.path, cache.model, "--json"], cache.model, 0, swap)
    assert not other.exists()
    assert json.loads(done.stdout)["cached"] is False


def test_processes_share_it(cache):
    outputs = [cache.qcc.folder / f"{i}.npy" for i in range(6)]
    command = [cache.qcc.path, cache.model, f"--input={cache.data}", "--threads=1"]
    running = [subprocess.Popen([*command, f"--output={path}"]) for path in outputs]
    assert [process.wait() for process in running] == [0] * 6
    assert {path.read_bytes() for path in outputs} == {cache.run("--no-cache")[1]}
    cache.expect(True)
