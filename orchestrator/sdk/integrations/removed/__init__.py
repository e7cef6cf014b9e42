"""Classes that providers have removed and DAG files still use, on top of their successors."""
