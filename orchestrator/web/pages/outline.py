"""A DAG's tasks as a tree of groups, some folded: the grid's rows and the graph's boxes."""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from orchestrator.model.spec import DagSpec, TaskSpec
from orchestrator.web.pages.layered import ordered

_OPEN_UP_TO = 60  # The groups of a DAG with more tasks start folded.


@dataclass(slots=True, eq=False)
class Item:
    """A task, or else a group."""

    id: str
    label: str
    depth: int
    task: TaskSpec | None = None
    task_ids: list[str] = field(default_factory=list)  # Every task at or below it.
    children: list["Item"] = field(default_factory=list)  # Empty while it is folded.

    def walk(self) -> Iterator["Item"]:
        for child in self.children:
            yield child
            if child.children:
                yield from child.walk()


def outline(spec: DagSpec, flipped: Set[str]) -> Item:
    """Upstream comes first. `flipped` names the groups that the user has opened or folded."""
    specs = {group.group_id: group for group in spec.groups}
    root = Item("", "", -1)
    lineages: dict[str | None, list[Item]] = {None: [root]}
    members = defaultdict(list)

    def lineage(group_id: str | None) -> list[Item]:
        if group_id not in lineages:
            group = specs[group_id or ""]
            above = lineage(group.parent)
            item = Item(group.group_id, group.label, len(above) - 1)
            members[above[-1]].append(item)
            lineages[group_id] = [*above, item]
        return lineages[group_id]

    for task in _in_order(spec):
        above = lineage(task.group)
        label = task.display_name or task.task_id.removeprefix(f"{task.group}.")
        members[above[-1]].append(Item(task.task_id, label, len(above) - 1, task, [task.task_id]))
        for group in above:
            group.task_ids.append(task.task_id)
    starts_open = len(spec.tasks) <= _OPEN_UP_TO
    for group, children in members.items():
        if group is root or starts_open != (group.id in flipped):
            group.children = children
    return root


def flat(spec: DagSpec) -> list[Item]:
    """Every task, without groups."""
    return [
        Item(task.task_id, task.display_name or task.task_id, 0, task, [task.task_id])
        for task in _in_order(spec)
    ]


def _in_order(spec: DagSpec) -> list[TaskSpec]:
    index = {task.task_id: at for at, task in enumerate(spec.tasks)}
    edges = ((index[up], at) for at, task in enumerate(spec.tasks) for up in task.upstream)
    return [spec.tasks[at] for at in ordered(len(index), edges)]
