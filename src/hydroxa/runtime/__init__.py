"""The execution environment: Numba, Stan executables, installation paths and progress reporting."""
