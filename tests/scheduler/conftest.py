from contextlib import closing

import pytest

from tests.scheduler.stage import Stage


@pytest.fixture
def stage():
    with closing(Stage()) as made:
        yield made
