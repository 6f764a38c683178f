"""The text that the bot reads and writes on any platform."""
