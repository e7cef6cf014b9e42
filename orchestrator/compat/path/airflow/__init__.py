"""Reached through PYTHONPATH. It hands over to the finder, which builds the real `airflow`."""

import sys
from importlib import import_module

from orchestrator import compat

compat.install()
del sys.modules[__name__]
import_module(__name__)
