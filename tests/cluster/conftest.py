from tests.cluster.nodes import is_isolated

collect_ignore = [] if is_isolated() else ["inside"]
