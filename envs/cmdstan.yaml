# The one place that pins CmdStan. `hydroxa setup` installs it, and so does `--sdm conda`.
channels:
  - conda-forge
dependencies:
  - cmdstan =2.39.0
