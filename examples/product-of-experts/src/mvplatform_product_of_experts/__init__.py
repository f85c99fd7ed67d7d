from mvplatform import hookimpl


@hookimpl
def register_models():
    # Imported here, so that commands which do not need it start quickly.
    from mvplatform_product_of_experts.component import ProductOfExperts

    return [ProductOfExperts]


@hookimpl
def register_losses():
    from mvplatform_product_of_experts.losses import Bottleneck

    return [Bottleneck]
