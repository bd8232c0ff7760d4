"""What the commands for pictures and videos do."""
