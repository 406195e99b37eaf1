"""Renders chat templates as transformers does. A template is a stranger's code, so it runs in
Jinja's sandbox."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any, ClassVar, NoReturn

import jinja2
from jinja2 import ext, nodes, parser, sandbox

from qcc.errors import DataError, ModelError


class _Generation(ext.Extension):
    """`{% generation %}` marks an assistant's turn, which matters only in training."""

    tags: ClassVar[set[str]] = {"generation"}  # type: ignore[misc]

    def parse(self, parser: parser.Parser) -> list[nodes.Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _to_json(value: Any, ensure_ascii: bool = False, indent: int | None = None, **rest: Any) -> str:
    """Jinja's own filter would escape HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, **rest)


class ChatTemplate:
    def __init__(self, text: str) -> None:
        environment = sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, ext.loopcontrols]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _refuse
        environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
        try:
            self._template = environment.from_string(text)
        except jinja2.TemplateError as error:
            raise ModelError(f"the chat template is damaged: {error}") from None

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._template.render(variables)
        except (jinja2.TemplateError, TypeError) as error:
            raise DataError(f"the chat template refuses these messages: {error}") from None
