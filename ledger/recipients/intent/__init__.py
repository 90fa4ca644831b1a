"""Reads a reply as a request to stop, a likely one, a request to start again, or none of these."""
