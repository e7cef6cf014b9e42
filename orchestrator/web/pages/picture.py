"""Writes a drawing as SVG. A template takes several times as long over thousands of boxes."""

from collections.abc import Iterator, Mapping
from html import escape

from markupsafe import Markup

from orchestrator.actions.wording import counted
from orchestrator.model.records import Run
from orchestrator.web.pages.drawing import Drawing, Shape
from orchestrator.web.pages.links import Links
from orchestrator.web.pages.outline import Item
from orchestrator.web.pages.wording import Tally, overall, tally_in_words


def picture(
    drawing: Drawing, tallies: Mapping[Item, Tally], run: Run | None, links: Links
) -> Markup:
    frames = (_frame(shape) for shape in drawing.shapes if shape.inside)
    boxes = (
        _box(shape, item, tallies.get(item), _link(item, run, links), drawing.label_length)
        for shape in drawing.shapes
        if (item := shape.item)
    )
    return Markup("".join([*frames, '<g class="edges">', *_edges(drawing), "</g>", *boxes]))


def _frame(shape: Shape) -> str:
    return (
        f'<rect class="{"group" if shape.item else "pack"}" x="{shape.x}" y="{shape.y}" '
        f'width="{shape.width}" height="{shape.height}" rx="12"/>'
    )


def _edges(drawing: Drawing) -> Iterator[str]:
    for curve in drawing.curves:
        yield f'<path d="{curve.path}" data-ends="{curve.source} {curve.target}"/>'
        if curve.label:
            x, y = curve.end
            yield f'<text x="{x:.0f}" y="{y:.0f}">{_fitted(curve.label, 30)}</text>'


def _link(item: Item, run: Run | None, links: Links) -> str:
    if not item.task:
        is_open = "true" if item.children else "false"
        return f'href="{escape(links.flip(item.id))}" data-swap aria-expanded="{is_open}"'
    return f'href="{escape(links.task(run, item.id))}"' if run else 'tabindex="0"'


def _box(shape: Shape, item: Item, tally: Tally | None, link: str, room: int) -> str:
    state = overall(tally) if tally else "none"
    kind = item.task.operator if item.task else counted(len(item.task_ids), "task")
    detail = tally_in_words(tally) if tally else kind
    brief = detail if len(detail) <= room + 4 else f"{detail[: room + 3]}…"
    name = escape(item.id)
    if item.children:
        inside = (
            f'<rect class="title" width="{shape.width}" height="30" rx="12"/>'
            f'<use href="#i-down" x="10" y="9" width="14" height="14"/>'
            f'<text x="30" y="20">{_fitted(item.label, room)}</text>'
        )
    else:
        inside = (
            f'<rect width="{shape.width}" height="{shape.height}" rx="8"/>'
            f'<use href="#{state}" x="9" y="14" width="16" height="16"/>'
            f'<text x="32" y="19">{_fitted(item.label, room)}</text>'
            f'<text class="detail" x="32" y="34">{escape(brief)}</text>'
        )
        if not item.task:
            inside += f'<use href="#i-plus" x="{shape.width - 19}" y="6" width="12" height="12"/>'
    # A task in a pack has the pack's edges.
    around = shape.lineage[-2]
    return (
        f'<a class="{state}" {link} data-key="{name}" data-tip '
        f'data-number="{shape.number if around.item else around.number}" '
        f'aria-label="{name}\n{escape(f"{detail} · {kind}" if tally else kind)}" '
        f'transform="translate({shape.x} {shape.y})">{inside}</a>'
    )


def _fitted(text: str, room: int) -> str:
    """Shortened in the middle, since generated names differ at their ends."""
    return escape(text if len(text) <= room else f"{text[: room // 2]}…{text[1 - room // 2 :]}")
