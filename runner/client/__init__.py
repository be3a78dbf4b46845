"""Requests, replies, prices and pacing for OpenRouter and OpenAI-compatible servers."""
