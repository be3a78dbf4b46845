"""Drafts and the protocols frozen from them: schema, items, templates, schedule and registry."""
