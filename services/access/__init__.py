"""Users, their roles and sites, their tokens and sessions, and the audit log."""
