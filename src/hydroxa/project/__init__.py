"""Parsing and validation of a project's config, sheets, design and contrasts."""
