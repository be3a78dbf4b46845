"""A stand-in for OpenRouter on loopback, for rehearsals and tests."""
