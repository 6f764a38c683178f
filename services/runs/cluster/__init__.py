"""Several processes on one Postgres. The database orders the runs; signals only save waiting."""
