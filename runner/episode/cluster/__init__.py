"""Sandboxes on a Ray cluster: `coordinator` → `driver` → `placement` → `node` → `LocalSandboxes`."""

from runner.episode.cluster.coordinator import RaySandboxes

__all__ = ["RaySandboxes"]
