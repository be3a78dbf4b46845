"""The engine that reserves, sends and records requests."""
