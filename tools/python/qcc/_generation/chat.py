"""Talks with a language model. Each line is a message, and the reply appears as it is written.
Ctrl-C cuts a reply short, and Ctrl-D ends the conversation."""

import argparse
import contextlib
import importlib
import signal
import sys
from collections.abc import Iterator
from typing import Any

import qcc

INTERRUPTED = 128 + signal.SIGINT


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="qcc-chat", description=__doc__)
    add = parser.add_argument
    add("model", metavar="MODEL", help="a saved generator, a folder, an ONNX file or a hub name")
    add("--weights", choices=["int8", "int4", "float"], help="default: int8, or as it was saved")
    add("--threads", type=int, metavar="N", help="default: the cores that it may use")
    add("--context", type=int, metavar="N", help="the most tokens to keep; default: the model's")
    add("--save", metavar="FILE", help="first save the generator, for a quick start next time")
    add("--system", metavar="TEXT", help="a system message")
    add("--max-new-tokens", type=int, default=1024, metavar="N", help="in a reply; default: 1024")
    add("--temperature", type=float, metavar="T", help="0 always takes the likeliest token")
    add("--top-k", type=int, metavar="K", help="draw from the K likeliest tokens")
    add("--top-p", type=float, metavar="P", help="draw from the likeliest that add up to P")
    add("--seed", type=int, metavar="N", help="for the same draws each time")
    return parser


class Conversation:
    """One sequence serves every turn, so only what is new is read."""

    def __init__(self, lm: qcc.Generator, system: str | None, settings: dict[str, Any]) -> None:
        self._lm, self._settings, self._sequence = lm, settings, lm.sequence()
        self._start = [{"role": "system", "content": system}] if system else []
        self._turns: list[dict[str, str]] = []
        lm.encode([*self._start, {"role": "user", "content": ""}])  # Fails with no chat template.

    def _fitting(self, turns: list[dict[str, str]]) -> list[dict[str, str]]:
        """Forgets the oldest exchanges until there is room for a reply."""
        room = self._lm.context - min(self._settings["max_new_tokens"], self._lm.context // 4)
        while len(turns) > 1 and len(self._lm.encode(self._start + turns)) > room:
            turns = turns[2:]
        return turns

    def answer(self, text: str) -> None:
        turns, reply = self._fitting([*self._turns, {"role": "user", "content": text}]), ""
        if len(turns) <= len(self._turns):
            print("qcc-chat: the context is full, so the oldest messages go", file=sys.stderr)
        with contextlib.suppress(KeyboardInterrupt):
            for piece in self._lm.stream(
                self._start + turns, sequence=self._sequence, **self._settings
            ):
                reply += piece
                print(_printable(piece), end="", flush=True)
        print(flush=True)
        self._turns = [*turns, {"role": "assistant", "content": reply}]


def _printable(text: str) -> str:
    """Leaves out the control characters with which a model could command the terminal."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))


def _lines() -> Iterator[str]:
    is_terminal = sys.stdin.isatty()
    if is_terminal:
        with contextlib.suppress(ImportError):
            importlib.import_module("readline")  # It gives `input` editing and a history.
    with contextlib.suppress(EOFError):
        while True:
            yield input("> " if is_terminal else "")


def _chat(options: argparse.Namespace) -> int:
    lm = qcc.generator(options.model, options.weights, options.threads, context=options.context)
    if options.save:
        lm.save(options.save)
    names = ("max_new_tokens", "temperature", "top_k", "top_p", "seed")
    conversation = Conversation(
        lm, options.system, {name: getattr(options, name) for name in names}
    )
    status = 0
    for line in filter(str.strip, _lines()):
        try:
            conversation.answer(line)
        except qcc.DataError as error:  # Such as a message that is too long. The next may do.
            print(f"qcc-chat: {error}", file=sys.stderr)
            status = 1
    return status


def main() -> None:
    options = _parser().parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        sys.exit(_chat(options))
    except qcc.Error as error:
        sys.exit(f"qcc-chat: {error}")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
