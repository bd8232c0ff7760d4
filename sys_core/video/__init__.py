"""The one reader and writer of videos, on PyAV. Frames stream through; none are kept."""
