"""Running a model: on recordings, on streams, and with measurements."""
