"""Accuracy and false discovery rates, against known truth and peers. Run a module as `python -m validation.NAME`."""
