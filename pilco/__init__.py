"""PILCO: learn a controller from a few episodes, by planning on a probabilistic model.

`__init__.pyi` lists the public names. Each is imported when it is first used, so that the modules
which need no PyTorch, such as `pilco.controller`, do not load it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
