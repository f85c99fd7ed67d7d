"""Learning from multi-view data whose views are missing and whose labels are missing or wrong.

The public API is what `__init__.pyi` lists, plus `mvplatform.nn` and `mvplatform.testing`. Names
load on first use, so that importing the package costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
