"""Providers' hooks report what they read and write. Nothing here listens."""

from typing import Any


class NoOpCollector:
    """Has every member that the common-compat provider would otherwise try to patch in."""

    _extra: dict[str, Any] = {}
    collected_assets = None
    has_collected = False

    def _discard(self, *args: Any, **kwargs: Any) -> None:
        pass

    add_input_asset = add_output_asset = create_asset = add_extra = _discard
    add_input_dataset = add_output_dataset = create_dataset = _discard


def get_hook_lineage_collector() -> NoOpCollector:
    return NoOpCollector()
