"""Agreement with ONNX Runtime's float, and peak memory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import metrics
import peer_ort
import samples
from catalog import Model
from contenders import Qcc, Session, peer_session
from model_files import onnx_file

COLUMNS = [
    "Model",
    "qcc float dB",
    "qcc int8 dB",
    "ORT int8 dB",
    "qcc cosine",
    "ORT cosine",
    "File MB",
    "qcc peak MB",
]
FLOAT_SIZES = [(1, 128), (3, 17), (8, 40), (2, 2)]
LEGEND = (
    "dB is SQNR against ORT's float. Float is the worst of these (batch, length) pairs, with "
    f"padded texts: {', '.join(map(str, FLOAT_SIZES))}. int8 is over {len(samples.SENTENCES)} "
    f"sentences or {samples.EVALUATION_SAMPLES} other samples, none used for calibration. Cosine "
    "is the mean between int8 and float sentence embeddings. Peak is that of `qcc --bench`."
)


def _float_sqnr(qcc: Qcc, model: Model) -> float:
    ours, theirs = qcc.session(model, int8=False), peer_ort.Session(onnx_file(model))
    work = (samples.batch(model, *size, padded=True) for size in FLOAT_SIZES)
    return min(metrics.sqnr([theirs.run(inputs)], [ours.run(inputs)]) for inputs in work)


def _int8_cells(qcc: Qcc, model: Model) -> list[str]:
    work = samples.evaluation_set(model)
    expected = peer_ort.run_all(onnx_file(model), work)
    sessions: list[Session] = [qcc.session(model, int8=True), peer_session(model, int8=True)]
    outputs = [[session.run(inputs) for inputs in work] for session in sessions]
    cells = [f"{metrics.sqnr(expected, found):.1f}" for found in outputs]
    if not model.embeds_sentences:
        return [*cells, "", ""]
    return cells + [f"{metrics.embedding_cosine(expected, found):.4f}" for found in outputs]


def _peak_megabytes(qcc: Qcc, model: Model) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "inputs.npz"
        samples.save(path, samples.batch(model, 1, 128))
        return float(qcc.command(model, "--bench", f"--input={path}")["peak_rss_mb"])


def rows(qcc: Qcc, model: Model) -> Iterator[list[str]]:
    yield [
        model.name,
        f"{_float_sqnr(qcc, model):.1f}",
        *_int8_cells(qcc, model),
        f"{onnx_file(model).stat().st_size / 2**20:.0f}",
        f"{_peak_megabytes(qcc, model):.0f}",
    ]
