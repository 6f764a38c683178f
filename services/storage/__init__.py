"""The log, the checkpoints and the pictures, opened and ready for transactions."""
