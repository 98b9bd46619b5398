# The public names, which `__init__.py` imports lazily from this list.
from ._check.checking import check
from ._check.differences import Deviation, Difference, Report
from ._client.asynchronous import AsyncClient
from ._client.blocking import Client
from ._client.tensors import Tensor, Tensors, load
from ._errors import (
    BusyError,
    DeviceUnavailableError,
    FileChangedError,
    InvalidRequestError,
    MalformedFileError,
    MissingPackageError,
    ProblemError,
    TensorwellError,
    TimedOutError,
    TooLargeError,
    TransportError,
    UnauthorizedError,
)
from ._make.making import make
from ._record.recording import record
from ._requests.blueprints import Blueprint, Request
from ._requests.plans import Plan, PlannedTensor
from ._requests.signatures import Signature, SignatureReport, can_cast, promote
from ._schemas import DType, __version__
from ._signature.reading import signature
from ._signature.sampling import sample
from ._trace.tracing import trace as trace
from ._twin.folder import twin
from ._twin.request import like

__all__ = [
    "AsyncClient",
    "Blueprint",
    "BusyError",
    "Client",
    "DType",
    "Deviation",
    "DeviceUnavailableError",
    "Difference",
    "FileChangedError",
    "InvalidRequestError",
    "MalformedFileError",
    "MissingPackageError",
    "Plan",
    "PlannedTensor",
    "ProblemError",
    "Report",
    "Request",
    "Signature",
    "SignatureReport",
    "Tensor",
    "Tensors",
    "TensorwellError",
    "TimedOutError",
    "TooLargeError",
    "TransportError",
    "UnauthorizedError",
    "__version__",
    "can_cast",
    "check",
    "like",
    "load",
    "make",
    "promote",
    "record",
    "sample",
    "signature",
    "twin",
]

# The builders. `make generate` writes the rest of this file.
from ._requests.builders import (  # noqa: I001
    arange,
    bernoulli,
    bytes as bytes,
    cat,
    copy as copy,
    empty,
    eye,
    full,
    linspace,
    logspace,
    ones,
    rand,
    randint,
    randn,
    randperm,
    tril,
    triu,
    trunc_normal,
    values,
    zeros,
)

# Without those that `import *` would put in the place of one of Python's own names.
__all__ += [
    "arange",
    "bernoulli",
    "cat",
    "empty",
    "eye",
    "full",
    "linspace",
    "logspace",
    "ones",
    "rand",
    "randint",
    "randn",
    "randperm",
    "tril",
    "triu",
    "trunc_normal",
    "values",
    "zeros",
]
