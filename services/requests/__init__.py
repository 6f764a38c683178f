"""What callers send, checked and within limits."""
