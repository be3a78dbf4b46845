"""Checks of a journal against itself and against the provider's books."""
