import pytest

from orchestrator.model.errors import Invalid
from orchestrator.model.records import Connection
from orchestrator.rules.connection_uri import parse, to_uri

URIS = {
    "postgres://me:p%40ss%2F@db:5432/sales?sslmode=require": {
        "conn_type": "postgres",
        "login": "me",
        "password": "p@ss/",
        "host": "db",
        "port": 5432,
        "schema": "sales",
        "extra": '{"sslmode": "require"}',
    },
    "google-cloud-platform://": {"conn_type": "google_cloud_platform"},
    "http://https://h:8443": {"conn_type": "http", "host": "https://h", "port": 8443},
    "http://https://a:b@h": {
        "conn_type": "http",
        "host": "https://h",
        "login": "a",
        "password": "b",
    },
    "sqlite://%2FData%2Fa.db": {"conn_type": "sqlite", "host": "/Data/a.db"},
    "redis://:pw@h": {"conn_type": "redis", "host": "h", "login": "", "password": "pw"},
    "aws:///?__extra__=%7B%22n%22%3A+1%7D": {"conn_type": "aws", "extra": '{"n": 1}'},
}


@pytest.mark.parametrize("uri", URIS)
def test_both_ways(uri):
    connection = Connection("c", **{"host": "", "schema": "", **URIS[uri]})
    assert parse("c", uri) == connection
    assert to_uri(connection) == uri


def test_query_values_by_dialect():
    uri = "postgresql://h?n=1&url=http://x"
    assert parse("c", uri, 2).extra == '{"n": "1", "url": "http://x"}'
    assert parse("c", uri, 3).extra == '{"n": 1, "url": "http://x"}'
    assert parse("c", uri).conn_type == "postgres"


def test_json():
    text = ' {"conn_type": "postgresql", "port": "5432", "password": 1234, "extra": {"a": 1}}'
    assert parse("c", text) == Connection(
        "c", conn_type="postgres", port=5432, password="1234", extra='{"a": 1}'
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("postgres://me:hunter2/x@db", "percent-encode"),
        ("hunter2", "not a valid URI"),
        ('{"password": "hunter2"', "not valid JSON"),
        ('{"pasword": "hunter2"}', "Did you mean 'password'"),
        ('{"port": "hunter2"}', "must be a number"),
        ('{"uri": "a://:hunter2@h", "host": "h"}', "Give only one"),
    ],
)
def test_an_error_never_shows_the_password(text, message):
    with pytest.raises(Invalid, match=message) as caught:
        parse("c", text)
    assert "hunter2" not in str(caught.value)
