"""Plain data that crosses a boundary: specs, records, states and messages."""
