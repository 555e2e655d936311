import pytest

from tests.studies.links.virtual import VirtualSite


@pytest.fixture
def virtual(tmp_path):
    return VirtualSite(tmp_path)
