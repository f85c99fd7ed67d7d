"""Learning from multi-view data whose views are missing and whose labels are missing or wrong.

The public API is what `__init__.pyi` lists, and what the packages `data`, `evaluation`, `nn`,
`records`, `testing` and `tracking` list. Names load on first use, so that importing costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
