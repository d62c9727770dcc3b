"""Reports for a PACS: which are owed, the DICOM objects that carry them, and sending those."""
