"""Six multi-label baselines: SIP, NAIM3L, GLOCAL, DM2L, CDMM and LVSL."""

from mvplatform import hookimpl


@hookimpl
def register_models() -> list[type]:
    from mvplatform_multilabel.cdmm import CDMM
    from mvplatform_multilabel.dm2l import DM2L
    from mvplatform_multilabel.glocal import GLOCAL
    from mvplatform_multilabel.lvsl import LVSL
    from mvplatform_multilabel.naim3l import NAIM3L
    from mvplatform_multilabel.sip import SIP

    return [SIP, NAIM3L, GLOCAL, DM2L, CDMM, LVSL]


@hookimpl
def register_fusers() -> list[type]:
    from mvplatform_multilabel.gaussians import GaussianExperts

    return [GaussianExperts]


@hookimpl
def register_losses() -> list[type]:
    from mvplatform_multilabel.gaussians import ExpertAgreement
    from mvplatform_multilabel.prototypes import LabelPrototypes

    return [ExpertAgreement, LabelPrototypes]
