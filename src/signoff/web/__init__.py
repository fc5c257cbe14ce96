"""The web app. The hub loads it when `signoff ui` first asks; start at `routes.py`."""
