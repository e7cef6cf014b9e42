import pytest

from tests.web.site import populate, visitor


@pytest.fixture(scope="module")
def site(shared_home):
    """For tests that change nothing."""
    return populate(shared_home)


@pytest.fixture(scope="module")
def reader(site):
    return visitor(site, "admin")


@pytest.fixture
def own_site(home):
    return populate(home)


@pytest.fixture
def admin(own_site):
    return visitor(own_site, "admin")
