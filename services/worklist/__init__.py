"""Where clinicians read cases, and decide who is referred."""
