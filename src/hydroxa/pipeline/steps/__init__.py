"""Workflow steps. Each reads its input files, calls the API or a model, and writes its output files."""
