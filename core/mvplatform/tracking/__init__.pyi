from .search import log_files as log_files
from .search import tracked_runs as tracked_runs
from .store import database as database
from .store import open_store as open_store
from .store import tracking_uri as tracking_uri
