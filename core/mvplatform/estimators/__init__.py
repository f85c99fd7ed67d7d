"""scikit-learn estimators. They apply no corruptors and write no files."""

from mvplatform.estimators.clusterer import MultiViewClusterer
from mvplatform.estimators.imputer import MultiViewImputer
from mvplatform.estimators.inputs import Views
from mvplatform.estimators.supervised import (
    MultiViewClassifier,
    MultiViewMultilabel,
    MultiViewRegressor,
)

__all__ = [
    "MultiViewClassifier",
    "MultiViewClusterer",
    "MultiViewImputer",
    "MultiViewMultilabel",
    "MultiViewRegressor",
    "Views",
]
