"""PyTorch's tensors from a Tensorwell server, and tools for whole checkpoints.

>>> with Client() as client:
...     noise = client.tensor(randn(2, 3, generator=42)).numpy()

`__init__.pyi` lists the public names. Each is imported when it is first used, so that a command
starts quickly.
"""

import builtins
import sys

import lazy_loader

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# `import *` must not hide one of Python's own names, as the builders `bytes` and `copy` would.
__all__ = sorted({*_names} - {*dir(builtins), *sys.stdlib_module_names})
