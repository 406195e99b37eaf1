"""QIR for large graphs of many shapes. Run it to measure how qcc's cost grows with their size.

python large_graphs.py QCC SMALL LARGE [SHAPE|MODE ...]
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

X = "%v0: f32[batch, 4]"
MATRIX = "[[0.5, 0.1, 0, 0], [0, 0.5, 0.2, 0], [0, 0, 0.5, 0.3], [0.4, 0, 0, {}]] : f32[4, 4]"
WEIGHT = f"%w = constant {MATRIX.format(0.5)}"


def module(lines, results, params=X, members=()):
    head = ["module @large {", *members, f"method @forward(%self, {params}) {{"]
    return "\n".join([*head, *lines, f"return {results}", "}", "}", ""])


def repeat(count, *pattern, first=(), **rest):
    """About `count` nodes. In the pattern, %in, %out and # stand for each repetition's own."""
    times = count // len(pattern)
    block = "\n".join(pattern)
    lines = [
        block.replace("%in", f"%v{i}").replace("%out", f"%v{i + 1}").replace("#", str(i))
        for i in range(times)
    ]
    return module([*first, *lines], f"%v{times}", **rest)


def listed(pattern, count):
    return ", ".join(pattern.replace("#", str(i)) for i in range(count))


def spread(count, *pattern):
    return ["\n".join(pattern).replace("#", str(i)) for i in range(count)]


def summed(count):
    """Adds %t0, %t1 and so on up, into %sum."""
    lines = [f"%s{i + 1} = add %s{i}, %t{i}" for i in range(count)]
    return ["%s0 = neg %t0", *lines, f"%sum = neg %s{count}"]


def elementwise(n):
    return repeat(n, "%a# = mul %in, %in", "%b# = neg %a#", "%c# = abs %b#", "%out = sqrt %c#")


def views(n):
    return repeat(
        n,
        "%a# = permute %in {axes = [0, 2, 1]}",
        "%out = reshape %a# {shape = [batch, 2, 3]}",
        params="%v0: f32[batch, 2, 3]",
    )


def views_and_work(n):
    return repeat(
        n,
        "%a# = permute %in {axes = [0, 2, 1]}",
        "%b# = reshape %a# {shape = [batch, 2, 3]}",
        "%out = neg %b#",
        params="%v0: f32[batch, 2, 3]",
    )


def own_weights(n):
    weight = "%w# = constant " + MATRIX.format("0.5#1")
    return repeat(n, weight, "%a# = linear %in, %w#", "%out = relu %a#")


def shared_weight(n):
    return repeat(n, "%a# = linear %in, %w", "%out = relu %a#", first=[WEIGHT])


def residual(n):
    return repeat(
        n,
        "%w# = constant [[[[0.01#1]], [[0]]], [[[0]], [[-0.01]]]] : f32[2, 2, 1, 1]",
        "%a# = conv2d %in, %w#",
        "%b# = sub %in, %a#",
        "%out = hardtanh %b#",
        params="%v0: f32[batch, 2, 3, 3]",
    )


def tapped_views(n):
    count = n // 4
    lines = [
        f"%u{i + 1} = narrow %u{i} {{axis = 0, start = 0, size = {count - i}}}"
        for i in range(count)
    ]
    first = [WEIGHT, f"%u0 = expand %v0 {{shape = [{count + 1}, 4]}}"]
    taps = spread(count, "%r# = narrow %u# {axis = 0, start = 0, size = 1}", "%t# = linear %r#, %w")
    return module([*first, *lines, *taps, *summed(count)], "%sum", "%v0: f32[1, 4]")


def nested_cats(n):
    """Each drops the oldest row and adds a new one."""
    return repeat(
        n,
        "%a# = narrow %in {axis = 0, start = 1, size = 1}",
        "%b# = neg %a#",
        "%out = cat %a#, %b# {axis = 0}",
        params="%v0: f32[2, 4]",
    )


def many_users(n):
    first = ["%a = neg %v0", "%p = permute %a {axes = [1, 0]}"]
    users = spread(n // 3, "%k# = constant #.0 : f32[]", "%t# = mul %p, %k#")
    return module([*first, *users, *summed(n // 3)], "%sum")


def many_heads(n):
    first = [WEIGHT, "%g = constant [1, 2, 3, 4] : f32[4]", "%x = layer_norm %v0, %g"]
    heads = spread(n // 3, "%b# = constant [#, 0, 0, 0] : f32[4]", "%t# = linear %x, %w, %b#")
    return module([*first, *heads, *summed(n // 3)], "%sum")


def all_alive(n):
    lines = [f"%t{i + 1} = linear %t{i}, %w" for i in range(n // 2)]
    return module([WEIGHT, "%t0 = neg %v0", *lines, *summed(n // 2)], "%sum")


def wide_cat(n):
    parts = spread(n // 2, "%k# = constant #.0 : f32[]", "%t# = mul %v0, %k#")
    cat = f"%c = cat {listed('%t#', n // 2)} {{axis = 0}}"
    return module([WEIGHT, *parts, cat, "%y = linear %c, %w"], "%y")


def cat_and_split(n):
    count = n // 4
    parts = spread(count, "%k# = constant #.0 : f32[]", "%p# = mul %v0, %k#")
    cat = f"%c = cat {listed('%p#', count)} {{axis = 1}}"
    pieces = spread(count, "%t# = narrow %c {axis = 1, start = 4 * #, size = 4}")
    return module([*parts, cat, *pieces, *summed(count)], "%sum")


def repeated_operand(n):
    first = ["%w = constant [[[[0.5]]]] : f32[1, 1, 1, 1]", "%a = conv2d %v0, %w"]
    lines = [*first, f"%c = cat {listed('%a', n)} {{axis = 0}}", "%y = conv2d %c, %w"]
    return module(lines, "%y", "%v0: f32[1, 1, 2, 2]")


def many_inputs(n):
    return module(summed(n), "%sum", listed("%t#: f32[batch, 4]", n))


def many_outputs(n):
    return module([f"%v{i + 1} = neg %v{i}" for i in range(n)], listed("%v#", n))


def many_symbols(n):
    """Each input has a size of its own, and a guard on it."""
    count = n // 2
    rows = spread(count, "%t# = narrow %x# {axis = 0, start = 0, size = 1}")
    return module([*rows, *summed(count)], "%sum", listed("%x#: f32[n#, 4]", count))


def many_modules(n):
    """After inlining, all their values have the same names."""
    layer = (
        "module @m# {",
        "attr @w: f32[4, 4] = " + MATRIX.format("0.5#1").split(" :")[0],
        "method @forward(%self, %x: f32[rows, 4]) {",
        "%w = get_attr %self, @w\n%y = linear %x, %w\nreturn %y\n}\n}",
    )
    call = "%m# = get_attr %self, @m#", "%out = call_method %m#, @forward(%in)"
    return repeat(n // 5 * 2, *call, members=spread(n // 5, *layer))


def many_methods(n):
    method = "method @f#(%self, %x: f32[rows, 4]) {", '%y = neg %x from "same"', "return %y\n}"
    return repeat(n // 3, "%out = call_method %self, @f#(%in)", members=spread(n // 3, *method))


def much_state(n):
    update = "%a# = get_attr %self, @a#", "%b# = neg %a#", "set_attr %self, @a#, %b#"
    members = spread(n // 4, "attr @a#: f32[4] = [#, 0, 0, 0]")
    return repeat(n, *update, "%out = add %in, %a#", members=members)


def many_tables(n):
    table = "%e# = constant [[#, 1, 2, 3, 4], [5, 6, 7, 8, 9]] : f32[2, 5]"
    lookups = spread(n // 3, table, "%t# = index_select %e#, %v0 {axis = 0}")
    return module([*lookups, *summed(n // 3)], "%sum", "%v0: i64[batch]")


SHAPES = {
    shape.__name__: shape
    for shape in [
        elementwise,
        views,
        views_and_work,
        own_weights,
        shared_weight,
        residual,
        tapped_views,
        nested_cats,
        many_users,
        many_heads,
        all_alive,
        wide_cat,
        cat_and_split,
        repeated_operand,
        many_inputs,
        many_outputs,
        many_symbols,
        many_modules,
        many_methods,
        much_state,
        many_tables,
    ]
}

# The arguments of each run of qcc.
MODES = {
    "none": ["large.qir --quantize=none"],
    "dynamic": ["large.qir --quantize=dynamic --qconfig=compact"],
    "static": ["large.qir --calibrate=data.npz --input=data.npz --output=out.npz"],
    "interpret": ["large.qir --interpret --json"],
    "unoptimized": ["large.qir -O0"],
    "qmod": ["large.qir -o large.qmod", "large.qmod -o again.qir"],
    "onnx": ["large.qir -o large.onnx", "large.onnx --quantize=none -o again.qir"],
    "device": ["large.qir --quantize=prepare-on-device -o large.qmod", "large.qmod"],
    "hosted": ["large.qir --block=op:neg"],
    "qconfig": ["large.qir --qconfig=large.qconfig -o large.qmod"],
}


def write_data(text, path):
    """One sample for each input, with every named size 1."""
    params = text.split("method @forward(%self, ")[-1].split(") {")[0]
    arrays = {}
    for param in params[1:].split(", %"):
        name, dtype, dims = param.replace(": ", "[").rstrip("]").split("[")
        shape = [int(dim) if dim.isdigit() else 1 for dim in dims.split(", ")]
        arrays[name] = np.ones(shape, np.float32 if dtype == "f32" else np.int64)
        arrays[name].flat[:1] = 0  # Calibration data must vary.
    np.savez(path, **arrays)


def write_qconfig(text, path):
    """A line for each layer."""
    names = re.findall(r"^%(\w+) = linear", text.split("method @forward(%self, ")[-1], re.MULTILINE)
    path.write_text("qconfig 1\n" + "".join(f"{name} = default_dynamic\n" for name in names))


def run_capped(qcc, arguments, folder, seconds, megabytes):
    """Runs qcc on a stack of 256 KiB. Gives its status, its messages and what it used."""
    caps = f'ulimit -s 256; ulimit -t {seconds}; ulimit -v {megabytes * 1024}; exec "$@"'
    with subprocess.Popen(
        ["sh", "-c", caps, "sh", qcc, "--threads=1", *arguments.split()],
        cwd=folder,
        env={**os.environ, "QCC_CACHE_DIR": os.devnull},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        errors = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    return os.waitstatus_to_exitcode(status), errors, usage


def run_mode(qcc, text, mode, folder, seconds, megabytes):
    (folder / "large.qir").write_text(text)
    if mode == "static":
        write_data(text, folder / "data.npz")
    if mode == "qconfig":
        write_qconfig(text, folder / "large.qconfig")
    return [run_capped(qcc, line, folder, seconds, megabytes) for line in MODES[mode]]


def measure(qcc, shape, mode, size):
    """CPU time and peak memory, or else why qcc failed."""
    with tempfile.TemporaryDirectory() as folder:
        runs = run_mode(qcc, SHAPES[shape](size), mode, Path(folder), 5 + size // 1000, 8000)
    for status, errors, _ in runs:
        if status:
            return f"  status {status}: {errors[:120]!r}"
    seconds = sum(usage.ru_utime + usage.ru_stime for *_, usage in runs)
    return f"{seconds:7.2f} s {max(usage.ru_maxrss for *_, usage in runs) // 1024:5} MiB"


def main(qcc, small, large, *names):
    for shape in [name for name in names if name in SHAPES] or SHAPES:
        for mode in [name for name in names if name in MODES] or MODES:
            costs = [measure(Path(qcc).resolve(), shape, mode, int(n)) for n in (small, large)]
            print(f"{shape:17}{mode:12}", *costs, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
