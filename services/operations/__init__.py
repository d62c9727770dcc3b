"""What an operator does to a programme: status, backup and restore, checking, and erasure."""
