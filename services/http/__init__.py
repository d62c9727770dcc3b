"""What the views of every domain share: the caller, the audit record, error answers and the page's frame."""
