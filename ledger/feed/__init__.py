"""What agents hear: events, replies and webhooks."""
