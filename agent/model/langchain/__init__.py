"""The bridge to LangChain's chat models, messages and callbacks."""
