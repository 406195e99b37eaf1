"""Settings for lit. To run one test: lit.py -v build/tests/passes/inline.qir"""

import os
from pathlib import Path

import lit.formats

tests = Path(__file__).resolve().parent

config.name = "qcc"
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root = str(tests)
config.suffixes = [".qir", ".test"]
config.excludes = ["Inputs"]
config.substitutions.append(("%examples", str(tests.parent / "docs" / "examples")))
config.environment["PATH"] = os.pathsep.join(
    [config.qcc_tools, config.llvm_tools, config.environment["PATH"]]
)
# A folder that cannot be made, so that no test depends on what ran before it.
config.environment["QCC_CACHE_DIR"] = os.devnull
# No test may reach a real GPU.
config.environment["CUDA_VISIBLE_DEVICES"] = ""
# Sanitizers exit with 1 by default, which `not` would take for a reported error.
config.environment["ASAN_OPTIONS"] = "abort_on_error=1"
config.environment["UBSAN_OPTIONS"] = "abort_on_error=1:print_stacktrace=1"
