"""The real `webserver` command, and `users`."""

import signal
import socket
import ssl
from contextlib import closing
from functools import partial

import httpx
import psutil
import pytest
import trustme

from orchestrator.actions.users import password_file
from orchestrator.model.errors import Invalid
from orchestrator.store import users
from orchestrator.web.listener import listen
from tests.harness import PATIENCE, Home, Postgres
from tests.web.site import PASSWORD, log_file, populate, serve, token, visitor

get, stream = (partial(call, timeout=PATIENCE) for call in (httpx.get, httpx.stream))


def test_the_first_start_makes_an_admin_and_later_ones_keep_it(home):
    process, url = serve(home)
    file = password_file(home.config)
    password = file.read_text().strip()
    assert f"Sign in as admin with the password {password}" in home.output()
    assert file.stat().st_mode & 0o777 == 0o600
    [listening] = psutil.Process(process.pid).net_connections()
    assert listening.laddr.ip == "127.0.0.1"
    assert get(f"{url}/api/v1/variables", auth=("admin", password)).status_code == 200
    health = get(f"{url}/health")
    assert (health.status_code, health.json()["metadatabase"]) == (503, {"status": "healthy"})
    assert get(f"{url}/api/v2/monitor/health").json()["scheduler"]["status"] == "unhealthy"
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 0

    process, url = serve(home)
    assert get(f"{url}/api/v1/variables", auth=("admin", password)).status_code == 200
    assert home.output().count(password) == 1
    new = home.cli("users reset-password -u admin --use-random-password").stdout.strip()
    assert not file.exists()
    assert get(f"{url}/api/v1/variables", auth=("admin", password)).status_code == 401
    assert get(f"{url}/api/v1/variables", auth=("admin", new)).status_code == 200
    forwarded = {"X-Forwarded-For": "192.0.2.7"}
    get(f"{url}/api/v1/dags", auth=("admin", "wrong"), headers=forwarded)
    assert "login.failed user=admin address='192.0.2.7'" in home.output()
    process.terminate()
    assert process.wait(60) == 0
    assert "Traceback" not in home.output()


def test_it_stops_cleanly_while_a_client_waits_for_a_run(own_site):
    process, url = serve(own_site)
    run = "dags/etl/dagRuns/backfill__2024-01-03T00:00:00+00:00"
    waiting = f"{url}/api/v2/{run}/wait?interval=600"
    with stream("GET", waiting, auth=("viewer", PASSWORD)) as answer:
        lines = answer.iter_lines()
        assert next(lines) == '{"state": "queued"}'
        process.terminate()
        assert process.wait(60) == 0
    assert "Traceback" not in own_site.output()


def test_a_port_in_use_is_a_clear_error(home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = home.cli(f"webserver -p {port}", code=1).stderr
    assert f"Port {port} on 127.0.0.1 is in use" in said
    assert "Traceback" not in said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"api__base_url": "example.com/airflow"}, "the whole address"),
        ({"api__ssl_cert": "missing.pem"}, "Cannot serve HTTPS"),
        ({"api__ssl_key": __file__}, "Cannot serve HTTPS"),
    ],
)
def test_settings_that_cannot_work(home, settings, words):
    home.configure(**settings)
    with pytest.raises(Invalid, match=words):
        listen(home.config)


def test_https_and_a_huge_log_in_little_memory(own_site):
    authority, pem = trustme.CA(), own_site.path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    own_site.configure(webserver__web_server_ssl_cert=pem, webserver__web_server_ssl_key=pem)
    trusting = ssl.create_default_context()
    authority.configure_trust(trusting)
    process, url = serve(own_site)
    with log_file(own_site).open("wb") as log:
        log.truncate(300 << 20)  # One line, and a hole in the file, so it takes no disk.
    headers = {"Authorization": f"Bearer {token(own_site, 'viewer')}", "Accept": "text/plain"}
    path = "/api/v1/dags/etl/dagRuns/first/taskInstances/extract/logs/1"
    server, size = psutil.Process(process.pid), 0
    before = server.memory_info().rss
    with stream("GET", url + path, headers=headers, verify=trusting) as answer:
        for piece in answer.iter_raw(10 << 20):
            size += len(piece)
            assert server.memory_info().rss < before + (50 << 20)
    assert size == 300 << 20


def test_without_the_database_everything_is_503_until_it_is_back(tmp_path):
    with closing(Postgres()) as server, closing(Home(tmp_path, server.new_database())) as home:
        client = visitor(populate(home), "admin")
        server.stop()
        try:
            for path in ("/", "/api/v1/dags", "/metrics", "/health"):
                answer = client.get(path)
                assert (answer.status_code, str(server.port) in answer.text) == (503, False)
            assert answer.json()["metadatabase"] == {"status": "unhealthy"}
        finally:
            server.start()
        assert client.get("/api/v1/dags").status_code == 200


def test_users(home):
    create = "users create -u ann -f Ann -l Lee -r Op -e ann@example.com"
    home.cli(create, input=f"{PASSWORD}\n{PASSWORD}\n", start_new_session=True)
    assert "exists already" in home.cli(f"{create} --password other").stderr
    [listed] = home.json("users list")
    assert (listed["username"], listed["last_name"], listed["roles"]) == ("ann", "Lee", ["Op"])
    with home.db.read() as c:
        assert PASSWORD not in str(users.get(c, "ann"))
    client = visitor(home)
    assert client.get("/api/v1/variables", auth=("ann", PASSWORD)).status_code == 200
    assert "Did you mean 'ann'" in home.cli("users delete -u anne", code=1).stderr
    home.cli("users delete --email ANN@example.com")
    assert client.get("/api/v1/variables", auth=("ann", PASSWORD)).status_code == 401


def test_a_hash_from_airflow_is_understood():
    hashed = (  # Made by Werkzeug, as Airflow's are.
        "pbkdf2:sha256:1000$kNGd$48b7181facb557f4fbf920e78ff1ef632663b6541e707113e8e856198fb3c502"
    )
    assert users.password_matches(hashed, PASSWORD)
    assert not users.password_matches(hashed, "wrong")
