"""Each kind of measurement, for one model at one size."""

import dataclasses
import json
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cache
import jobs
import own
import peak
import race
import reference
import samples
from catalog import MODELS, Family, Model
from contender import OPENVINO, ORT, QCC, STANDALONE, Setup, peers_of
from model_files import onnx_file
from race import Budget, Entrant
from results import Case, Figures
from worker import JobError, Worker, Workers

GROWTH = 10  # Of the batch, when scaling is measured.
SWEEP_SHARE = 1 / 6  # Of the time for a case, for each of the sweep's many short ones.

Entry = tuple[Callable[..., object], tuple[object, ...]]  # A job that makes a worker ready to race.


def _fresh_footprint(name: str, setup: Setup, inputs_file: Path) -> dict[str, float]:
    with Worker(name) as worker:
        return dict(worker.call(jobs.footprint, name, setup, inputs_file))


def _start_twice(name: str, setup: Setup, inputs_file: Path) -> dict[str, float]:
    """The first start fills an empty cache, and the second uses it."""
    start = own.start_up if name == QCC else partial(_fresh_footprint, name)
    with cache.scratch() as folder:
        setup = dataclasses.replace(setup, cache=folder)
        cold, cached = start(setup, inputs_file), start(setup, inputs_file)
    return {
        "seconds": cold["seconds"],
        "cached_seconds": cached["seconds"],
        "mebibytes": min(cold["mebibytes"], cached["mebibytes"]),
    }


class Bench:
    def __init__(self, peers: list[str], budget: Budget) -> None:
        self._peers, self._budget = peers, budget
        self._workers = Workers()
        self.versions: dict[str, str] = {}

    def close(self) -> None:
        self._workers.close()

    def _setup(self, name: str, model: Model, threads: int = 0, int8: bool = True) -> Setup:
        worker = self._workers[name]
        self.versions[name] = worker.call(jobs.version, name)
        return Setup(worker.call(jobs.model_file, name, model, int8), threads, int8)

    def _entry(self, name: str, case: Case, int8: bool = True, fixed: bool = False) -> Entry:
        model = MODELS[case.model]
        inputs, expected = reference.timed_work(model, case.batch, case.length)
        setup = self._setup(name, model, case.threads, int8)
        if fixed:
            setup = dataclasses.replace(setup, shapes=samples.shapes(inputs))
        return jobs.hold, (name, setup, inputs, expected)

    def _race(self, entries: dict[Entrant, Entry], share: float = 1) -> Figures:
        """Each contender's ratio to the first one, and the time that this ratio gives when the
        first takes its median time. So the machine's drift does not set the times at odds."""
        workers = {entrant: self._workers[" ".join(entrant).strip()] for entrant in entries}
        try:
            for entrant, (job, arguments) in entries.items():
                workers[entrant].submit(job, *arguments)
            sqnr = {entrant: worker.result() for entrant, worker in workers.items()}
        except JobError:
            self._workers.close()  # The others' answers are still on their way.
            raise
        turns = {entrant: partial(each.call, jobs.take_turn) for entrant, each in workers.items()}
        times = race.run(turns, Budget(share * self._budget.seconds, self._budget.rounds))
        base = next(iter(times.values()))
        return {
            name: {
                "seconds": statistics.median(base) * race.ratio(rounds, base),
                "ratio": race.ratio(rounds, base),
                "sqnr": sqnr[name, variant],
                "variant": variant,
                "rounds": rounds,
            }
            for (name, variant), rounds in times.items()
        }

    def _multiply_adds(self, case: Case) -> int:
        model = MODELS[case.model]

        def write(path: Path) -> None:
            inputs_file = samples.batch_file(model, case.batch, case.length)
            path.write_text(str(own.multiply_adds(model, inputs_file)))

        path = cache.cached(model, f".multiply-adds-{case.batch}x{case.length}.json", write)
        return int(json.loads(path.read_text()))

    def int8(self, case: Case) -> Figures:
        """qcc leaves dimensions free. A peer may fix them, where it can."""
        entries = {(QCC, ""): self._entry(QCC, case)}
        for peer in peers_of(MODELS[case.model], self._peers):
            entries[peer, ""] = self._entry(peer, case, fixed=True)
        if (OPENVINO, "") in entries:  # Its kernels differ, and either kind may be the faster.
            entries[OPENVINO, "free"] = self._entry(OPENVINO, case)
        if not case.is_headline:
            return self._race(entries)

        work, loop = self._multiply_adds(case), peak.Loop()
        figures = self._race(entries | {("peak", ""): (jobs.hold_peak, (case.threads,))})
        figures[QCC]["multiply_adds"] = work
        figures["peak"]["multiply_adds"] = loop.multiply_adds * case.threads
        figures["peak"]["instruction"] = loop.instruction
        return figures

    def padded(self, case: Case) -> Figures:
        figures = self.int8(case)
        inputs, _ = reference.timed_work(MODELS[case.model], case.batch, case.length)
        mask = inputs["attention_mask"]
        figures[QCC] |= {"length": mask.shape[1], "padding": 1 - float(mask.mean())}
        return figures

    def _float_entries(self, case: Case) -> dict[Entrant, Entry]:
        return {
            (QCC, ""): self._entry(QCC, case, int8=False),
            (ORT, ""): self._entry(ORT, case, int8=False, fixed=True),
        }

    def f32(self, case: Case) -> Figures:
        return self._race(self._float_entries(case) | {("qcc-int8", ""): self._entry(QCC, case)})

    def convolutions(self, case: Case) -> Figures:
        return self._race(self._float_entries(case), SWEEP_SHARE if MODELS[case.model].stack else 1)

    def accuracy(self, case: Case) -> Figures:
        model, ours = MODELS[case.model], self._workers[QCC]
        figures = {QCC: ours.call(jobs.scores, QCC, model, self._setup(QCC, model))}
        if model.family is Family.CNN:
            figures["qcc-no-data"] = ours.call(jobs.scores, QCC, model, Setup(onnx_file(model)))
        in_float = self._setup(QCC, model, int8=False)
        figures["qcc-float"] = {"sqnr": ours.call(jobs.float_sqnr, model, in_float)}
        for peer in peers_of(model, self._peers):
            self._setup(peer, model)
            figures[peer] = self._workers[peer].call(jobs.peer_scores, peer, model)
        return figures

    def _standalone(self, case: Case, winograd: bool) -> dict[str, float]:
        model = MODELS[case.model]
        library = own.standalone_file(model, winograd)
        inputs_file = samples.batch_file(model, case.batch, case.length)
        return _fresh_footprint(STANDALONE, Setup(library, case.threads), inputs_file)

    def footprint(self, case: Case) -> Figures:
        model = MODELS[case.model]
        inputs_file = samples.batch_file(model, case.batch, case.length)
        figures = {STANDALONE: self._standalone(case, winograd=True)}
        if model.family is Family.CNN:
            figures["no-winograd"] = self._standalone(case, winograd=False)
        for name in [QCC, *peers_of(model, self._peers)]:
            setup = self._setup(name, model, case.threads)
            start = _start_twice if name in (QCC, OPENVINO) else _fresh_footprint
            figures[name] = start(name, setup, inputs_file)
        return figures

    def scaling(self, case: Case) -> Figures:
        cases = {"small": case, "large": dataclasses.replace(case, batch=GROWTH * case.batch)}
        figures = self._race({(name, ""): self._entry(QCC, each) for name, each in cases.items()})
        for name, each in cases.items():
            figures[name]["mebibytes"] = self._standalone(each, winograd=True)["mebibytes"]
        return figures

    def prepare(self, case: Case) -> None:
        """Makes the files that a case needs, except those that change with every build of qcc."""
        model = MODELS[case.model]
        onnx_file(model)
        if model.family is Family.CNN:
            samples.calibration_file(model)
        if case.kind == "accuracy":
            reference.mixed_sizes(model)
        else:
            reference.timed_work(model, case.batch, case.length)
        if case.kind == "scaling":
            reference.timed_work(model, GROWTH * case.batch, case.length)
        elif case.kind in ("f32", "convolutions"):
            self._setup(ORT, model, int8=False)
        else:
            for peer in peers_of(model, self._peers):
                self._workers[peer].call(jobs.peer_scores, peer, model)
        if case.is_headline:
            self._multiply_adds(case)

    def measure(self, case: Case) -> Figures:
        onnx_file(MODELS[case.model])  # Here, so that no contender's process loads PyTorch for it.
        figures: Figures = getattr(self, case.kind)(case)
        return figures
