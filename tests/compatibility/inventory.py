"""What this build offers to programs, as lines of text. Each function gives one list's lines."""

import ast
import dataclasses
import inspect
import json
import os
import re
import subprocess
from pathlib import Path

import qcc

HERE = Path(__file__).resolve().parent
ROOT, INPUTS = HERE.parents[1], HERE / "Inputs"
BUILD = Path(os.environ.get("QCC_BIN", ROOT / "build" / "bin")).resolve().parent
QCC, QCC_OPT = BUILD / "bin" / "qcc", BUILD / "bin" / "qcc-opt"
HEADER = BUILD / "include" / "qcc.h"
NETWORK, DATA = INPUTS / "network.qir", INPUTS / "network.npz"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"{command}:\n{done.stderr}"
    return done.stdout


# ---- C ----

# Callers make these, so they cannot grow either.
FIXED_SIZE = {"qcc_error", "qcc_array", "qcc_buffer", "NAME_options"}


def _declarations(header):
    text = re.sub(r"/\*.*?\*/|^#[^\n]*|^extern \"C\" \{|^\}$", "", header, flags=re.M | re.S)
    return [" ".join(found.split()) for found in re.findall(r"((?:[^;{]|\{.*?\})+);", text, re.S)]


def _fields(body):
    """Each field's name, and its declaration as if it stood alone."""
    for line in filter(str.strip, body.split(";")):
        kind, declarators = re.fullmatch(r" *((?:const )?\w+) (.*)", line).groups()
        for declarator in declarators.split(", "):
            yield re.search(r"(\w+)(\[.*)?$", declarator)[1], f"{kind} {declarator}"


def _facts(header):
    """A format for printf, and the expression that it prints."""
    for name in re.findall(r"^#define (QCC_\w+) \d", header, re.M):
        yield f"{name} = %ld", name
    for declaration in _declarations(header):
        compound = re.fullmatch(r"typedef (enum|struct) (\w+) \{(.*)\} \2", declaration)
        kind, name, body = compound.groups() if compound else (None, None, None)
        if kind is None:  # A parameter's name is no part of the promise.
            yield re.sub(r" ?(?<=[ *])\w+(?=,|\)$)", "", declaration.removeprefix("QCC_API ")), "0"
        if kind == "enum":
            yield from ((f"{name}: {value} = %ld", value) for value in re.findall(r"QCC\w+", body))
        if kind == "struct":
            for field, text in _fields(body):
                yield f"{name}: {text} at %ld", f"offsetof({name}, {field})"
        if kind == "enum" or name in FIXED_SIZE:
            yield f"{name}: %ld bytes", f"sizeof({name})"


def _compiled_facts(header, folder):
    calls = [f'printf("{text}\\n", (long){value});' for text, value in _facts(header.read_text())]
    program = [f'#include "{header}"', "#include <stdio.h>", "int main(void) {", *calls, "}"]
    (folder / "facts.c").write_text("\n".join(program))
    run("cc", "-w", folder / "facts.c", "-o", folder / "facts")
    return run(folder / "facts").splitlines()


def _write_object(folder):
    run(QCC, NETWORK, "-O0", "-o", folder / "NAME.o")
    return folder / "NAME.o"


def c(folder):
    library = _compiled_facts(HEADER, folder)
    standalone = _compiled_facts(_write_object(folder).with_suffix(".h"), folder)
    return library + [line for line in standalone if line not in library]


def symbols(folder):
    shared = BUILD / "lib" / "libqcc.so"
    yield re.search(r"soname: \S+", run("readelf", "-d", shared))[0]
    archives = [BUILD / "lib" / name for name in ("libqcc.a", "libqcc_runtime.a")]
    for library in (shared, *archives, _write_object(folder)):
        table = "--dynamic" if library == shared else "--extern-only"
        for name in run("nm", table, "--defined-only", "--format=just-symbols", library).split():
            yield f"{library.name} {name}"


# ---- Commands ----


def flags(folder):
    for command in (QCC, QCC_OPT):
        rows = "\n".join(re.findall(r"^  -.*", run(command, "--help"), re.M))
        for flag, takes_value in re.findall(r"(?:^  |, )(--?\w[\w-]*)(=| [A-Z]+ )?", rows, re.M):
            yield f"{command.name} {flag}{' VALUE' if takes_value else ''}"


def public_part(generator):
    """A generated reference, up to its section of internal ops or passes."""
    public, _ = run(BUILD / "bin" / generator).split("\n## Internal")
    return public


def public_passes():
    return re.findall(r"^\| `([\w-]+)` \|", public_part("qcc-pass-reference"), re.M)


def options(folder):
    """The names that qcc_options_set takes, and the words that they take as values."""
    table = re.search(r"Sets an option.*?\*/", HEADER.read_text(), re.S)[0]
    for names in re.findall(r"^ \*   ([a-z-]+(?:, [a-z-]+)*)", table, re.M):
        yield from names.split(", ")
    for option in ("quantize", "qconfig", "skip-pass", "image-normalize"):
        refusal = subprocess.run([QCC, f"--{option}=?"], capture_output=True, text=True).stderr
        refusal = refusal.replace(", or ", " or ")
        choices = max(re.findall(r"(?:[\w.-]+, )+[\w.-]+(?: or [\w.-]+)?", refusal), key=len)
        yield from (f"{option}={word}" for word in re.split(", | or ", choices))
    yield from (f"print-after={name}" for name in public_passes())


def environment(folder):
    shipped = ["runtime", "ir", "frontend", "passes", "codegen", "tools/libqcc", "tools/qcc"]
    for source in sorted(path for name in shipped for path in (ROOT / name).rglob("*.c")):
        yield from re.findall(r'getenv\("(\w+)"', source.read_text())


def _keys(value, path):
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item, f"{path}[]")
    else:  # Only warnings are null here.
        kinds = {bool: "boolean", int: "number", float: "number"}
        yield f"{path}: {kinds.get(type(value), 'string')}"


def json_keys(folder):
    command = [QCC, NETWORK, "--json", "--threads=1", f"--calibrate={DATA}", "--min-sqnr=20"]
    report = folder / "report.json"
    ran = json.loads(run(*command, f"--input={DATA}", "--bench", "--profile", f"--report={report}"))
    saved = json.loads(run(*command, "-o", folder / "network.qmod"))
    findings = json.loads(report.read_text())
    assert ran.pop("accuracy") == findings
    for name, value in (("run", ran), ("save", saved), ("report", findings)):
        yield from _keys(value, name)


# ---- QIR ----


def op_records():
    """Each public op's name, operands and attributes, as the reference has them."""
    reference = public_part("qcc-op-reference")
    for op, *lists in re.findall(r"^\| `(\w+)` \| (.*?) \| (.*?) \|", reference, re.M):
        yield op, *([x for x in cell.replace("`", "").split("<br>") if x] for cell in lists)


def ops(folder):
    """With the defaults, since a saved model leaves those out."""
    for op, operands, attributes in op_records():
        yield op
        for position, operand in enumerate(operands):
            marks = re.match(r"\w+(.*?):", operand)[1]
            yield f"{op} operand {position}{marks}"
        for attribute in attributes:
            name, _, kind = attribute.rpartition(": ")
            if " or " not in kind:
                yield f"{op} {{{attribute}}}"
            else:
                yield from (f"{op} {{{name}: {word}}}" for word in re.split(", | or ", kind))


# ---- Python ----


def _parameters(name, function):
    yield f"{name}()"
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        place = f" {position}" if p.kind < p.VAR_POSITIONAL else ""
        default = "" if p.default is p.empty else f" = {p.default!r}"
        if p.name != "self":
            yield f"{name}({p.name}{default}): {p.kind.description}{place}"


def _members(kind, sample):
    name = kind.__name__
    yield f"class {name}"
    yield from (f"class {name}({base.__name__})" for base in kind.__bases__ if base is not object)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    for member in [*(field.name for field in fields), *vars(sample or kind), *vars(kind)]:
        if member.startswith("_") and member not in ("__call__", "__add__"):
            continue
        value = getattr(kind, member, None)
        is_method = inspect.isfunction(value)
        yield from _parameters(f"{name}.{member}", value) if is_method else [f"{name}.{member}"]


def _backend():
    """Read from the source, since importing it needs PyTorch."""
    folder = ROOT / "tools" / "python" / "qcc" / "torch" / "backend"
    for node in ast.parse((folder / "__init__.py").read_text()).body:
        if getattr(node, "name", "") == "compile_graph":
            for position, argument in enumerate(node.args.args):
                yield f"torch.backend.compile_graph({argument.arg}): {position}"
    for node in ast.parse((folder / "region.py").read_text()).body:
        if getattr(node, "name", "") == "Region":
            fields = (item for item in node.body if isinstance(item, ast.AnnAssign))
            yield from (f"torch.backend.Region.{field.target.id}" for field in fields)


def python(folder):
    model = qcc.compile(NETWORK, calibrate=DATA, interpret=True)
    samples = {qcc.Model: model, qcc.Report: model.report(layers=False)}
    yield f"__version__: {type(qcc.__version__).__name__}"
    yield from _parameters("ort.library_path", qcc.ort.library_path)
    for name in qcc.__all__:
        value = getattr(qcc, name)
        if inspect.ismodule(value):
            continue
        is_class = isinstance(value, type)
        yield from _members(value, samples.get(value)) if is_class else _parameters(name, value)
    yield from (f"errors.{name}" for name in qcc.errors.__all__)
    yield from _backend()
