"""What studies measure in an estimate: tokens, gestures, summaries and mean trajectories."""
