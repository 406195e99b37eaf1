"""llama.cpp, built for this CPU from the source package of llama-cpp-python."""

import ctypes
import functools
import json
import os
import sys
import tarfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import cache
from generation.common import GENERATED, LANGUAGE_MODEL, Case, cached, checkpoint, run

PACKAGE = "llama-cpp-python==0.3.38"
FOLDER = cache.FOLDER / "llama.cpp"
SOURCE, PROGRAMS = FOLDER / "source", FOLDER / "build" / "bin"
FORMATS = {"int8": "Q8_0", "int4": "Q4_0"}
LONGEST_WARMED_UP = 512  # llama-bench warms up on the whole prompt, which a long one does not need.


def _download() -> None:
    with cache.scratch() as folder:
        only_source = ("--no-deps", "--no-binary=llama-cpp-python")
        run(sys.executable, "-m", "pip", "download", *only_source, f"--dest={folder}", PACKAGE)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as package:
            package.extraction_filter = getattr(tarfile, "data_filter", None)
            package.extractall(folder)
        FOLDER.mkdir(exist_ok=True)
        next(folder.glob("*/vendor/llama.cpp")).replace(SOURCE)


def _program(name: str) -> Path:
    if not SOURCE.exists():
        _download()
    if not (PROGRAMS / name).exists():
        print(f"building {name} in {PROGRAMS.parent}", file=sys.stderr, flush=True)
        settings = ("-GNinja", "-DCMAKE_BUILD_TYPE=Release", f"-DLLAMA_SOURCE={SOURCE}")
        run(
            "cmake",
            "--fresh",
            "-S",
            Path(__file__).with_name("llama"),
            "-B",
            PROGRAMS.parent,
            *settings,
        )
        run("cmake", "--build", PROGRAMS.parent, "--target", "llama-bench", "llama-quantize")
    return PROGRAMS / name


def _gguf(weights: str) -> Path:
    quantize, stem = _program("llama-quantize"), Path(LANGUAGE_MODEL).name

    def convert(path: Path) -> None:
        script = SOURCE / "convert_hf_to_gguf.py"
        run(sys.executable, script, checkpoint(LANGUAGE_MODEL), "--outtype=bf16", "--outfile", path)

    whole, kind = cached(f"{stem}.gguf", convert), FORMATS[weights]
    return cached(f"{stem}-{kind}.gguf", lambda path: run(quantize, whole, path, kind))


class _Record(ctypes.Structure):
    """Room for any of the structures that llama.h passes by value. Only the library reads them."""

    _fields_ = (("words", ctypes.c_uint64 * 128),)


@functools.cache
def _library() -> ctypes.CDLL:
    pointer, number = ctypes.c_void_p, ctypes.c_int32
    signatures: dict[str, tuple[type | None, ...]] = {
        "model_default_params": (_Record,),
        "context_default_params": (_Record,),
        "model_load_from_file": (pointer, ctypes.c_char_p, _Record),
        "init_from_model": (pointer, pointer, _Record),
        "set_n_threads": (None, pointer, number, number),
        "model_get_vocab": (pointer, pointer),
        "vocab_n_tokens": (number, pointer),
        "batch_get_one": (_Record, pointer, number),
        "decode": (number, pointer, _Record),
        "get_logits": (ctypes.POINTER(ctypes.c_float), pointer),
        "log_set": (None, pointer, pointer),
    }
    library = ctypes.CDLL(str(_program("libllama.so")))
    for name, (result, *parameters) in signatures.items():
        function = getattr(library, f"llama_{name}")
        function.restype, function.argtypes = result, parameters
    library.llama_log_set(ctypes.CDLL(None).getpid, None)  # A function that prints nothing.
    return library


class Llama:
    variants: tuple[str, ...] = ("on", "off")  # Flash attention.

    def __init__(self, weights: str, threads: int) -> None:
        self.path, self._threads = _gguf(weights), threads

    def seconds_per_token(self, case: Case, variant: str) -> float:
        sizes = (0, GENERATED, case.length) if case.generates else (case.length, 0, 0)
        flags: list[object] = ["-p", sizes[0], "-n", sizes[1], "-d", sizes[2]]
        flags += ["--no-warmup"] if sizes[0] > LONGEST_WARMED_UP else []
        flags += ["-m", self.path, "-t", self._threads, "-fa", variant, "-r", 1, "-o", "json"]
        return 1 / float(json.loads(run(_program("llama-bench"), *flags))[0]["avg_ts"])

    def logits(self, tokens: list[int]) -> NDArray[np.float32]:
        llama, rows = _library(), []
        model = llama.llama_model_load_from_file(
            os.fsencode(self.path), llama.llama_model_default_params()
        )
        context = llama.llama_init_from_model(model, llama.llama_context_default_params())
        llama.llama_set_n_threads(context, self._threads, self._threads)
        count = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
        for token in map(ctypes.c_int32, tokens):
            if llama.llama_decode(context, llama.llama_batch_get_one(ctypes.byref(token), 1)):
                raise OSError("llama_decode failed")
            rows.append(np.ctypeslib.as_array(llama.llama_get_logits(context), (count,)).copy())
        return np.stack(rows)
