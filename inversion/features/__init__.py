"""Spectra, and the front ends that turn them into a network's input."""
