"""A request's body, in the form that its provider takes."""
