"""Reading and changing conversations."""
