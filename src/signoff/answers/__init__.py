"""Reads what people and models write for Signoff: plans and verdicts, as they come, with prose around them."""
