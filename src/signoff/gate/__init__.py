"""The verification gate: finds a repository's checks, runs them, and judges the receipts. It needs no hub."""
