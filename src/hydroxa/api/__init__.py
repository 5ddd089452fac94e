"""The public API, on arrays.

Each module has a public function, which takes a whole CountMatrix and returns a DataFrame, and the stages that it is
made of. The workflow's steps call those same stages on one chunk at a time.
"""
