"""Taking photographs in: the HTTP calls, the pages, and the client that the command line uses."""
