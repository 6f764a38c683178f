"""A provider's response, read into text, reasoning and tool calls."""
