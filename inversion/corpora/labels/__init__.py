"""Readers of word and phone labels."""
