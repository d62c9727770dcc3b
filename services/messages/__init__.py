"""Telling programs, staff and patients: destinations, the courier that empties the outbox, and its log."""
