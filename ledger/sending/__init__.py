"""From request to outcome."""
