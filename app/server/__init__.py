"""Building the application from its settings, and serving it."""
