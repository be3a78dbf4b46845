"""One trial as a pure script, which collection runs and verification replays."""
