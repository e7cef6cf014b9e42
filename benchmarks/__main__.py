"""Times orchestrator and its peers in turn, and prints medians and ratios.

python -m benchmarks                         everything, which takes about two hours
python -m benchmarks --peers Luigi --kinds python
"""

import argparse
import compileall
import statistics
from collections.abc import Callable
from functools import partial

from benchmarks import ours, peers
from benchmarks.workloads import Workload, four, mapped
from tests.harness import ROOT

KINDS = ("python", "bash", "taskflow", "pandas", "map")
Timer = Callable[[Workload], float]
# These run Python functions, not DAG files.
OTHER_TOOLS: dict[str, Timer] = {
    "Luigi, luigid": partial(peers.luigi, with_luigid=True),
    "Luigi in-process": partial(peers.luigi, with_luigid=False),
    "Prefect": peers.prefect,
}
AIRFLOWS: dict[str, Timer] = {name: partial(peers.airflow, version=name) for name in peers.AIRFLOW}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--peers", nargs="*", default=[""], help="beginnings of their names")
    parser.add_argument("--kinds", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--only", default="", help="a part of the workloads' names")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    compileall.compile_dir(ROOT / "orchestrator", quiet=1)
    for kind in args.kinds:
        known = {**(OTHER_TOOLS if kind == "python" else {}), **AIRFLOWS}
        timers = {
            name: timer for name, timer in known.items() if name.startswith(tuple(args.peers))
        }
        for workload in [mapped(1000)] if kind == "map" else four(kind):
            if args.only in workload.name:
                compare(workload, {"orchestrator": ours.on_new_daemon, **timers}, args.rounds)


def compare(workload: Workload, timers: dict[str, Timer], rounds: int) -> None:
    rates = [[timer(workload) for timer in timers.values()] for _ in range(rounds)]
    medians = dict(zip(timers, map(statistics.median, zip(*rates, strict=True)), strict=True))
    print(workload.name)
    for name, median in medians.items():
        ratio = (
            "" if name == "orchestrator" else f"   we are {medians['orchestrator'] / median:.1f}x"
        )
        print(f"  {name:18}{median:8.1f} tasks/s{ratio}", flush=True)


if __name__ == "__main__":
    main()
