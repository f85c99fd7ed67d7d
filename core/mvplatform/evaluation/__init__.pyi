from .cross_fitting import cross_fit as cross_fit
from .protocol import Fold as Fold
from .protocol import Rows as Rows
from .protocol import fingerprint as fingerprint
from .reopening import plan_of as plan_of
from .trial import run_trial as run_trial
