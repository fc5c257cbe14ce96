"""One event model for every conversation, and folds over it."""
