"""The LuxGLM model, by Laplace's method and in Stan. Gives `log10_bf` and posteriors."""
