import pytest

from orchestrator.config import Config
from orchestrator.model.errors import Invalid
from orchestrator.model.schedule import RunPlan
from orchestrator.model.states import RunType
from orchestrator.rules import run_ids
from tests.rules.recorded import at

PATTERN = Config.allowed_run_id_pattern.default


@pytest.mark.parametrize(("dialect", "label"), [(2, "dataset"), (3, "asset")])
def test_an_asset_triggered_run(dialect, label):
    plan = RunPlan(None, None, at("2024-01-01T09:00+09:00"))
    run_id = run_ids.generate(RunType.ASSET_TRIGGERED, plan, dialect)
    assert run_id == f"{label}_triggered__2024-01-01T00:00:00+00:00"


@pytest.mark.parametrize(
    ("run_id", "pattern", "message"),
    [
        ("scheduled__2024-01-01T00:00:00+00:00", PATTERN, "reserved for scheduled runs"),
        ("dataset_triggered__1", PATTERN, "reserved"),
        ("a b", PATTERN, "allowed_run_id_pattern"),
        ("a/b", PATTERN, "allowed_run_id_pattern"),
        ("mine", "", "allowed_run_id_pattern"),
        ("a..b", ".*", r"'\.\.'"),
        ("a\n", PATTERN, "control character"),
        ("", ".*", "blank"),
        ("a" * 251, PATTERN, "at most 250"),
    ],
)
def test_refused(run_id, pattern, message):
    run_ids.check_manual("manual__2024-01-01T00:00:00+00:00", pattern)
    with pytest.raises(Invalid, match=message):
        run_ids.check_manual(run_id, pattern)
