"""The fork parent and its children, the only processes in which user code runs."""
