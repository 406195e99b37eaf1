"""Running one compilation of a model on several inputs."""

import qcc
from graphs import assert_same, reference


def in_float(model, **options):
    return qcc.compile(model, quantize="none", threads=1, progress=False, **options)


def check_runs(model, feeds, oracle=reference, **tolerances):
    """Expects both the compiled model and the interpreter to agree with `oracle` on each feed."""
    programs = [in_float(model), in_float(model, interpret=True)]
    for feed in feeds:
        expected = oracle(model, feed)
        for program in programs:
            assert_same(program.run(feed), expected, **tolerances)
