"""A reader of the AnnData and MuData files of scanpy and muon."""

from mvplatform import hookimpl


@hookimpl
def register_readers() -> list[type]:
    from mvplatform_anndata.reader import AnnDataReader

    return [AnnDataReader]
