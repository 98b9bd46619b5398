"""Every setting, each read from `TENSORWELL_<NAME>`."""

from dataclasses import fields
from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict

from tensorwell_schemas.devices import Device
from tensorwell_schemas.limits import Limits

DEFAULT_PORT = 8000


def _not_a_service_link(value: object) -> object:
    # Kubernetes sets TENSORWELL_PORT=tcp://... in every pod beside a Service named tensorwell.
    return DEFAULT_PORT if isinstance(value, str) and value.startswith("tcp://") else value


Port = Annotated[int, BeforeValidator(_not_a_service_link), Field(ge=0, le=65535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TENSORWELL_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: Port = DEFAULT_PORT
    device: Device = "cuda_if_available"

    max_body_bytes: PositiveInt = Limits.max_body_bytes
    max_tensors: PositiveInt = Limits.max_tensors
    max_generated_bytes: PositiveInt = Limits.max_generated_bytes
    max_replay_bytes: PositiveInt = Limits.max_replay_bytes
    max_memory_bytes: PositiveInt | None = None
    max_gpu_memory_bytes: PositiveInt | None = None
    max_streams: PositiveInt = 64
    stall_seconds: PositiveFloat = 60

    @property
    def limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})
