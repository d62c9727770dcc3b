"""Cameras and hospital systems: the DICOM receiver and its senders, and the feed of changes for an EMR."""
