"""From a plan to its bytes, with torch. Knows nothing of HTTP."""

from tensorwell_app.engine.machine import Engine
from tensorwell_app.engine.reading import Cancelled, Reading

__all__ = ["Cancelled", "Engine", "Reading"]
