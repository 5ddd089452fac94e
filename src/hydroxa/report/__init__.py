"""Quality control, the report, exports and the record of a run."""
