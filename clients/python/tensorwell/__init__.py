"""PyTorch's tensors from a Tensorwell server.

>>> with Client() as client:
...     noise = client.tensor(randn(2, 3, generator=42)).numpy()
"""

from tensorwell.async_client import AsyncClient
from tensorwell.blueprints import Blueprint, Request
from tensorwell.builders import (
    arange,
    empty,
    eye,
    full,
    linspace,
    ones,
    rand,
    randint,
    randn,
    randperm,
    tril,
    triu,
    values,
    zeros,
)
from tensorwell.checkpoints.checking import check
from tensorwell.checkpoints.differences import Difference, Report
from tensorwell.checkpoints.shards import make
from tensorwell.checkpoints.twins import like
from tensorwell.client import Client
from tensorwell.errors import (
    BusyError,
    DeviceUnavailableError,
    FileChangedError,
    InvalidRequestError,
    MalformedFileError,
    ProblemError,
    TensorwellError,
    TimedOutError,
    TooLargeError,
    TransportError,
    UnauthorizedError,
)
from tensorwell.tensors import Tensor, Tensors, load
from tensorwell.wire import Plan, PlannedTensor
from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.version import __version__

__all__ = [
    "AsyncClient",
    "Blueprint",
    "BusyError",
    "Client",
    "DType",
    "DeviceUnavailableError",
    "Difference",
    "FileChangedError",
    "InvalidRequestError",
    "MalformedFileError",
    "Plan",
    "PlannedTensor",
    "ProblemError",
    "Report",
    "Request",
    "Tensor",
    "Tensors",
    "TensorwellError",
    "TimedOutError",
    "TooLargeError",
    "TransportError",
    "UnauthorizedError",
    "__version__",
    "arange",
    "check",
    "empty",
    "eye",
    "full",
    "like",
    "linspace",
    "load",
    "make",
    "ones",
    "rand",
    "randint",
    "randn",
    "randperm",
    "tril",
    "triu",
    "values",
    "zeros",
]
