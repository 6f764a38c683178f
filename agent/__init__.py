"""Everything that talks to a model. It needs no server and no database."""
