"""OpenAI-compatible servers: their settings, their habits and their errors."""
