"""Sound before it becomes features: decoding, channels, resampling, level, activity and augmentation."""
