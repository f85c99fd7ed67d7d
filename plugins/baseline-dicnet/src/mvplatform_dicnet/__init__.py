"""DICNet: an autoencoder for each view, with codes that agree across views."""

from mvplatform import hookimpl


@hookimpl
def register_models() -> list[type]:
    from mvplatform_dicnet.model import DICNet

    return [DICNet]


@hookimpl
def register_losses() -> list[type]:
    from mvplatform_dicnet.contrastive import ViewContrastive

    return [ViewContrastive]
