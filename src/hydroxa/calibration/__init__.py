"""Estimation of each library's readout rows from control cytosines."""
