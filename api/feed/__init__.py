"""The routes on which an agent hears events and replies."""
