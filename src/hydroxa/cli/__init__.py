"""The `hydroxa` command, with one module for each subcommand."""
