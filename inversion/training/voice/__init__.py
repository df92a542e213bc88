"""Fitting the synthesiser to real speech."""
