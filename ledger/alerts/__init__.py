"""Finds troubles, keeps an alert for each, and tells people of them."""
