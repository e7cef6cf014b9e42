"""Records an asset event by hand."""

from datetime import UTC, datetime
from typing import Any

from orchestrator.actions.inputs import check_size
from orchestrator.model.codec import to_json
from orchestrator.model.records import AssetEvent
from orchestrator.store import assets, audit
from orchestrator.store.database import Database


def emit(db: Database, by: str, uri: str, name: str, extra: dict[str, Any]) -> AssetEvent:
    """It starts the DAGs that wait for the asset, as a task's event would."""
    check_size("The event's extra", to_json(extra))
    event = AssetEvent(uri=uri, name=name, extra=extra, created_at=datetime.now(UTC))
    with db.write() as c:
        audit.record(c, by, "asset_event", detail=name)
        return assets.emit(c, event)
