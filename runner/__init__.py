"""Experiments on language models whose results a sceptic can trust."""
