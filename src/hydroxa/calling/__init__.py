"""Differential calls: effects, noise models, the global shift, the mixture, FDR and regions. Gives `delta` and `q`."""
