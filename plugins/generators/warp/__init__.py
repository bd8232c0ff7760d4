"""The `warp` and `plain_warp` generators: a mesh carries the portrait's own pixels."""
