"""Measures, intervals, bounds and contrasts."""
