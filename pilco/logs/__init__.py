"""Logs of real machines: reading them as episodes, and judging a model on them."""

import lazy_loader

# Names are imported on first use, so that `Columns` loads no PyTorch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
