"""The `facemesh` tracker: its networks, and how they learn."""
