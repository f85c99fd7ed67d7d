"""Data sets in memory, and the helpers with which a reader builds one. It reads no file."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
