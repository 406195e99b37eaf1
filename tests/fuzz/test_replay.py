"""Each fuzz target takes its seeds and its kept findings without complaint."""

import subprocess

import pytest

import corpus


@pytest.mark.parametrize("name", corpus.TARGETS)
def test_replay(qcc, tmp_path, name):
    corpus.write_seeds(name, tmp_path / "seeds")
    corpus.write_dictionary(name, tmp_path / "words")
    seeds = sorted((tmp_path / "seeds").iterdir())
    assert seeds
    target = qcc.path.with_name(f"{name}_fuzz")
    done = subprocess.run([target, *seeds], capture_output=True, timeout=300)
    assert done.returncode == 0, done.stderr[-4000:].decode(errors="replace")
    # Many seeds end in a refusal, but a target that refuses all would fuzz only its first check.
    assert int(done.stdout) >= len(seeds) / 20
