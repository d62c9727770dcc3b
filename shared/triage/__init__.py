"""Who is seen first. `tiers` holds the rules, and `retriage` applies them to a stored episode."""

from retinaq.shared.triage.episode import retriage

__all__ = ["retriage"]
