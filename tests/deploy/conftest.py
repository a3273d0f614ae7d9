import pytest

from tests.support.machines import shells


@pytest.fixture
def machine(tmp_path, postgres):
    with shells(tmp_path) as shell:
        yield shell


@pytest.fixture
def variable(database_url):
    return {"ANET_DATABASE_URL": database_url}
