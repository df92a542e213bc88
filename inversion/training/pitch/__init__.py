"""Training the pitch tracker: a slow tracker labels clean speech, and the network hears it spoilt."""
