"""File formats, atomic writes, and the paths of results."""
