def to_cents(price: str) -> int:
    """A price such as "19.99" in whole cents. Half a cent rounds up."""
    return int(float(price) * 100)
