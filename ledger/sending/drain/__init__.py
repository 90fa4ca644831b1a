"""How a worker sends whatever is due. Start with sender.py."""
