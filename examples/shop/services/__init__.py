"""What the shop does, for its routes and its bot alike."""
