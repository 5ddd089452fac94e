# For rules that need nothing beyond Hydroxa's own installation. It never changes, so it reruns nothing.
channels:
  - conda-forge
dependencies: []
