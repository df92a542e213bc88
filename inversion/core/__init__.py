"""The types, settings and file handling that every other layer uses."""
