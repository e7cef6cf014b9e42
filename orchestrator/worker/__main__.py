"""`python -m orchestrator.worker`, as `host.pools` starts it."""

from orchestrator.worker.pool import main

main()
