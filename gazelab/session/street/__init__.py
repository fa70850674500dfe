"""A simulated town and people who walk through it. It proves wiring, and says nothing about real people."""
