from .assessment import Assessment, assess
from .columns import Columns
from .log import Log, read_log

__all__ = ["Assessment", "Columns", "Log", "assess", "read_log"]
