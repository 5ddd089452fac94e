"""Cohorts with known truth, as counts or as reads. It shares no code with the methods that it is used to test."""
