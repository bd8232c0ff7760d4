"""The Python API. `sys_core` itself offers its names."""
