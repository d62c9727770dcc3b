"""The Flask application, which joins intake, access and the worklist, and answers probes."""
