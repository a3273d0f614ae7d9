import pytest

from tests.release.releases import RELEASES, Release


@pytest.fixture(scope="session", params=RELEASES, ids="format{}".format)
def release(request, tmp_path_factory):
    return Release.install(RELEASES[request.param], tmp_path_factory.mktemp("release"))
