"""What the steps of one import share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, column, insert, table

from orchestrator.store.database import Database
from orchestrator.takeover.report import Report
from orchestrator.takeover.source import Source


class Move(NamedTuple):
    source: Source
    db: Database
    c: Connection  # Ours, in the import's one transaction.
    report: Report

    def insert(self, into: Table, noun: str, rows: Sequence[dict[str, Any]]) -> None:
        """The values are as the database stores them: converting each would double the time."""
        if rows:
            self.c.execute(insert(table(into.name, *map(column, rows[0]))), rows)
            self.report.counts[noun] += len(rows)
