import pytest

from tests.cluster.nodes import Cluster


def pytest_collection_modifyitems(items):
    """Those that end nodes go last, since a node takes seconds to start again."""
    items.sort(key=lambda item: item.path.name == "test_losses.py")


@pytest.fixture(scope="session")
def nodes():
    """As the last test left them."""
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(nodes):
    return nodes.have("head", "a", "b")
