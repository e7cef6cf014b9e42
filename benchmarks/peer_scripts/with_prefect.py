"""Arguments: the file for the stamps, and [each task's parents, copies of the graph]."""

import json
import sys
import time

from prefect import flow, task
from prefect.futures import wait

out, (parents, copies) = sys.argv[1], json.loads(sys.argv[2])


@task
def stamp():
    with open(out, "a") as file:
        file.write(f"{time.time()}\n")


@flow
def work():
    if copies == 1 and all(len(each) <= 1 for each in parents):
        for _ in parents:
            stamp()  # A chain is fastest as plain calls.
        return
    futures = []
    for _ in range(copies):
        own = []
        for each in parents:
            own.append(stamp.submit(wait_for=[own[parent] for parent in each]))
        futures += own
    wait(futures)


work()
