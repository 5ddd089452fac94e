"""Converts alignments and count tables to stored counts, and merges those into matrices of sites x libraries."""
