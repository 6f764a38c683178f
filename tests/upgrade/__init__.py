"""Data that an earlier release really wrote, and tests that this one opens it whole."""
