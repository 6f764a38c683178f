"""QQ, through a OneBot v11 bridge."""
