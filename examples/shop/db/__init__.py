"""Stands in for the shop's database."""
