"""Every clinical rule. `decision.decide` turns an episode's facts into its decision, and `retriage` stores that."""

from retinaq.shared.triage.episode import retriage

__all__ = ["retriage"]
