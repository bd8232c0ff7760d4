"""The `warp` generator: a mesh carries the portrait's own pixels."""
