"""Contract checks for plugin authors, and toy data. Part of the public API.

One line applies every check that suits a component, each as a test of its own name:

    test_contract = contract(MyLoss)
"""

from mvplatform.testing.checks import Check, check_component, checks_for, contract
from mvplatform.testing.cuda import pretend_cuda
from mvplatform.testing.toy import toy_data

__all__ = ["Check", "check_component", "checks_for", "contract", "pretend_cuda", "toy_data"]
