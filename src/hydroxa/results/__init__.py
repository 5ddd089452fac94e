"""The files of a project's results: their formats, and the `Results` reader."""
