"""The Flask application, which joins the domains and answers probes."""
