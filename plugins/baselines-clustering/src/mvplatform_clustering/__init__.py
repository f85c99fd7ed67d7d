"""Published methods for incomplete multi-view clustering, with their losses and fusers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mvplatform import hookimpl

if TYPE_CHECKING:
    from mvplatform import Fuser, Loss, Model


@hookimpl
def register_models() -> list[type[Model]]:
    from mvplatform_clustering import apadc, cbg, cpspan, divide, dvimc, pimvc, scsl, vital

    return [
        *(cbg.Cbg, pimvc.Pimvc, scsl.Scsl),
        *(cpspan.Cpspan, apadc.Apadc, divide.Divide, dvimc.Dvimc, vital.Vital),
    ]


@hookimpl
def register_losses() -> list[type[Loss]]:
    from mvplatform_clustering import apadc, cpspan, divide, dvimc, vital

    return [
        *(cpspan.InstanceAlignment, cpspan.PrototypeAlignment),
        *(apadc.CommonInformation, apadc.MeanDiscrepancy),
        divide.DecoupledContrast,
        *(dvimc.EvidenceBound, dvimc.Coherence),
        *(vital.IntraView, vital.InterView, vital.Rectified),
    ]


@hookimpl
def register_fusers() -> list[type[Fuser]]:
    from mvplatform_clustering import apadc, dvimc

    return [apadc.VarianceWeighted, dvimc.GaussianProduct]
