"""Runs the recorded scenarios. The runner starts a scheduler in a home of its own."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent


def conform(wrapper=(), **settings):
    """`wrapper` is a command that is given the command line to run. Settings are `section__key`."""
    environ = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("AIRFLOW") and name != "PYTHONDONTWRITEBYTECODE"
    }
    environ |= {f"AIRFLOW__{name.upper()}": str(value) for name, value in settings.items()}
    front = [sys.executable, str(HERE / "front.py")]
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/front")
        listener.listen(64)
        cli = shlex.join([*map(str, wrapper), *front, f"{folder}/front"])
        runner = [sys.executable, HERE / "run", "--dialect", "2", "3", "--timeout", "180"]
        with subprocess.Popen([*front, "serve"], stdin=listener, env=environ) as server:
            try:
                done = subprocess.run(
                    [*runner, "--cli", cli], env=environ, capture_output=True, text=True
                )
            finally:
                server.kill()
    count = len(list((HERE / "scenarios").glob("*.json")))
    assert done.stdout.strip() == f"{count} passed, 0 failed", done.stdout + done.stderr
