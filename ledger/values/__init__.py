"""Pure functions on numbers, texts, times and money."""
