"""Types and constants that all stages share. No I/O."""
