"""What services and workers have in common: domain types, triage, jobs and storage."""
