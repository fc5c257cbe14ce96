"""Tells work that was done from checks that were made easier. Start at `examination.py`."""
