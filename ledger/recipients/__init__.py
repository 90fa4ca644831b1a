"""Consent, replies, devices and privacy."""
