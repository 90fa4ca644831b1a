"""When periodic work runs."""
