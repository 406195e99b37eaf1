"""The headline results as an SVG bar chart, with a panel for each number of threads."""

import math

import tables
from contender import OPENVINO, ORT, QCC, TITLES, TORCH
from results import Figures, Results

COLORS = {QCC: "#d9480f", ORT: "#3b6ea5", OPENVINO: "#86aed6", TORCH: "#b8bec6"}
LABEL_WIDTH, PANEL_WIDTH, PANEL_GAP, TOP = 110, 300, 50, 88
BAR, GROUP = 10, 54  # Heights.


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{text}</text>'


def _box(x: float, y: float, width: float, height: float, color: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{height}" fill="{color}"/>'


def _speeds(figures: Figures) -> dict[str, float]:
    """Each contender's, where the fastest peer's is 1."""
    ours = tables.speed_up(figures)
    return {name: ours / figures[name]["ratio"] for name in TITLES if ours and name in figures}


def _group(left: float, top: float, unit: float, speeds: dict[str, float]) -> list[str]:
    parts = []
    for name, speed in speeds.items():
        y = top + BAR * list(TITLES).index(name)
        parts.append(_box(left, y, speed * unit, BAR - 1, COLORS[name]))
        if name == QCC:
            parts.append(_text(left + speed * unit + 4, y + BAR - 1, f"{speed:.2f}"))
    return parts


def _heading(kind: str) -> list[str]:
    title = f"int8 speed on {kind} at batch 1, relative to the fastest peer (longer is faster)"
    parts = [_text(LABEL_WIDTH, 24, title, 'font-size="14" font-weight="bold"')]
    x = LABEL_WIDTH
    for name, label in TITLES.items():
        parts += [_box(x, 38, 12, 12, COLORS[name]), _text(x + 17, 48, label)]
        x += 40 + 7 * len(label)
    return parts


def svg(results: Results) -> str:
    """Empty if there is nothing to show."""
    found = tables.select(results, lambda case: case.is_headline)
    speeds = {case: _speeds(figures) for case, figures in found if _speeds(figures)}
    if not speeds:
        return ""
    models = list(dict.fromkeys(case.model for case in speeds))
    panels = sorted({case.threads for case in speeds})
    unit = PANEL_WIDTH / (math.ceil(2 * max(max(each.values()) for each in speeds.values())) / 2)
    width = LABEL_WIDTH + max(len(panels), 2) * (PANEL_WIDTH + PANEL_GAP)
    bottom = TOP + len(models) * GROUP

    parts = [_box(0, 0, width, bottom + 20, "white"), *_heading(results.cpu.kind)]
    for row, model in enumerate(models):
        parts.append(_text(LABEL_WIDTH - 8, TOP + row * GROUP + 24, model, 'text-anchor="end"'))
    for column, threads in enumerate(panels):
        left = LABEL_WIDTH + column * (PANEL_WIDTH + PANEL_GAP)
        title = f"{threads} thread{'s' * (threads > 1)}"
        parts.append(_text(left, TOP - 12, title, 'font-weight="bold"'))
        parts.append(_box(left + unit, TOP - 6, 1, bottom - TOP, "#868e96"))
        parts.append(_text(left + unit, bottom + 8, "1", 'text-anchor="middle"'))
        for case, each in speeds.items():
            if case.threads == threads:
                parts += _group(left, TOP + models.index(case.model) * GROUP, unit, each)
    size = f'width="{width}" height="{bottom + 20}" viewBox="0 0 {width} {bottom + 20}"'
    style = 'font-family="sans-serif" font-size="12" fill="#212529"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, *parts, "</svg>", ""])
