import argparse
import contextlib
import fnmatch
import sys

from published import measure, suite, table
from worker import JobError, Workers


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/dev test-models",
        description="Holds published ONNX files against ONNX Runtime, for accuracy and speed.",
        epilog=f"The files are {', '.join(suite.ENTRIES)}.",
    )
    parser.add_argument("names", nargs="*", help="only these files; wildcards work")
    parser.add_argument("--write", action="store_true", help="put the table in docs/models.md")
    arguments = parser.parse_args()
    for pattern in arguments.names:
        if not fnmatch.filter(suite.ENTRIES, pattern):
            parser.error(f"no file is called '{pattern}'")
    if arguments.write and arguments.names:
        parser.error("--write needs all the files")
    return arguments


def _measure(workers: Workers, entry: suite.Entry) -> table.Result:
    path = entry.fetch()
    samples = entry.feed(path)
    accuracy = measure.accuracy(workers, entry, path, samples)
    return table.Result(entry, accuracy, measure.speed(workers, path, samples[0]))


def main() -> None:
    arguments, results, failures = _parse(), [], []
    patterns = arguments.names or ["*"]
    names = [name for name in suite.ENTRIES if any(fnmatch.fnmatch(name, p) for p in patterns)]
    print(table.HEADING)
    with contextlib.closing(Workers()) as workers:
        for name in names:
            try:
                results.append(_measure(workers, suite.ENTRIES[name]))
            except JobError as error:
                failures.append(f"{name}: {error}")
            else:
                print(results[-1].row(), flush=True)
                failures += results[-1].shortfalls()
    if results:
        print(f"\n{table.summary(results)}")
    if arguments.write and len(results) == len(names):
        table.write(results)
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
