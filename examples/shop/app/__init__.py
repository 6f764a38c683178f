"""The shop's web application. In examples/shop, run `uvicorn app.main:app`."""
