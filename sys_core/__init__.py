"""The core of sys-run: the Python API, what plugins implement, and what runs them.

Names load on first use, so that listing plugins or rereading results imports no torch.
"""

import os

import lazy_loader

# Both libraries report usage unless told otherwise before their import.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
