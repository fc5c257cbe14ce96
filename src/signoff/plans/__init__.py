"""The rules of a run, as pure functions over frozen records. `loop.py` is the place to start reading."""
