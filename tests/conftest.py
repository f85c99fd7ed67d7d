from types import SimpleNamespace

import pytest

from mvplatform import hookimpl


@pytest.fixture
def plugin():
    """Makes the `plugins` option of a run from component classes."""

    def make(*components, name="outside"):
        hooks = {
            f"register_{kind}": hookimpl(lambda k=kind: [c for c in components if c.kind == k])
            for kind in {component.kind for component in components}
        }
        return [SimpleNamespace(__name__=name, **hooks)]

    return make
