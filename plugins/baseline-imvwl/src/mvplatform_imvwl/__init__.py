"""iMVWL: a subspace that incomplete views share, with label correlations and a predictor."""

from mvplatform import hookimpl


@hookimpl
def register_models() -> list[type]:
    from mvplatform_imvwl.model import IMVWL

    return [IMVWL]
