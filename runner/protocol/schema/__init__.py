"""The keys of a draft."""
