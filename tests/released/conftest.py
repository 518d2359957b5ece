import pytest
from released.world import Site


@pytest.fixture
def site(tmp_path, server):
    return Site(tmp_path / "site", server)
