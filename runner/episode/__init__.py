"""Trials with tools: sandbox, grader, evidence and verdict."""
