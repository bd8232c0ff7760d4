"""Face trackers."""
