"""Who is seen first."""
