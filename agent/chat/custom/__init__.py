"""A user's own nodes and agents, made safe to run inside a turn."""
