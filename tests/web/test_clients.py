"""Outside programs against a real server: Airflow's published clients, and schemathesis."""

import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from orchestrator.actions.users import password_file
from orchestrator.web.api.table import ENDPOINTS
from tests.harness import PATIENCE, tool_venv
from tests.web.site import IDS, populate, serve, token

HERE = Path(__file__).parent
# For a longer search: FUZZ_EXAMPLES=200 FUZZ_SEED=7 pytest tests/web -k schemathesis --timeout 0
EXAMPLES, SEED = os.environ.get("FUZZ_EXAMPLES", "2"), os.environ.get("FUZZ_SEED", "1")


@pytest.mark.parametrize(("release", "api"), [("2.10.0", "v1"), ("3.3.2", "v2")])
def test_the_published_client_drives_it(home, release, api):
    python = tool_venv(f"client{release[0]}", f"apache-airflow-client=={release}")
    shutil.copy(HERE / "dags" / "shop.py", home.dags)
    home.write("broken.py", "import airflow\ndag = oops")
    _, url = serve(home, "standalone")
    password = password_file(home.config).read_text().strip()
    command = [python, HERE / "clients" / f"drive_{api}.py", url, password]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert done.stdout == "done\n", done.stderr + home.output()
    assert httpx.get(f"{url}/health", timeout=PATIENCE).status_code == 200


def test_schemathesis_finds_no_server_error(any_home):
    """Version 1 on one database and version 2 on the other; an even seed swaps them."""
    version = 1 + (any_home.db.is_sqlite + int(SEED)) % 2
    program = tool_venv("schemathesis", "schemathesis>=4,<5").with_name("schemathesis")
    _, url = serve(populate(any_home))
    # With made-up ids nearly every call would end in a 404. Deletions get those, or the rest would.
    known = "\n".join(f'"path.{name}" = "{value}"' for name, value in IDS.items() if name != "uri")
    settings = f'[[operations]]\nexclude-method = "DELETE"\n[operations.parameters]\n{known}'
    (any_home.path / "schemathesis.toml").write_text(settings)
    command = [
        *(program, "run", f"{url}/api/v{version}/openapi.json", "--no-color"),
        *("--header", f"Authorization: Bearer {token(any_home, 'admin')}"),
        *("--checks", "not_a_server_error,response_schema_conformance"),
        *("--phases", "fuzzing", "--max-examples", EXAMPLES, "--seed", SEED),
        *("--exclude-path-regex", "/wait$", "--suppress-health-check", "all"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, cwd=any_home.path)
    assert done.returncode == 0, done.stdout + done.stderr + any_home.output()
    assert "Traceback" not in any_home.output()
    assert f"Tested: {len(ENDPOINTS) - 1}" in done.stdout
