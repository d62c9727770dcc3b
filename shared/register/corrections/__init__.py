"""Changing whose photograph it is, or of which eye. Referrals and triage follow in the same transaction.

`operations` are what a person does, and `restating` is what a mended manifest does. Both are made of the few steps
in `mending`, and `undoing` takes an operation back.
"""
