"""The loader that stored MLflow models name."""

from mvplatform.tracking.pyfunc import _load_pyfunc

__all__ = ["_load_pyfunc"]
