import pytest

from tests.commands.staging import Stage


@pytest.fixture
def stage(home):
    return Stage(home)


@pytest.fixture
def any_stage(any_home):
    return Stage(any_home)
