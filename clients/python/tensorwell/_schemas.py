"""The public names that come from the schemas. A lazy import must be from inside the package."""

from tensorwell_schemas.dtypes import DType
from tensorwell_schemas.version import __version__

__all__ = ["DType", "__version__"]
