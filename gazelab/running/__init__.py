"""Running notebooks from the command line, into a folder of results with a manifest and HTML copies."""
