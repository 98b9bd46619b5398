"""Every setting, each read from `TENSORWELL_<NAME>`."""

import re
from dataclasses import fields, replace
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from tensorwell._errors import UsageError
from tensorwell_schemas.devices import Device
from tensorwell_schemas.limits import OFFLINE, Limits

DEFAULT_PORT = 8000


def _not_a_service_link(value: object) -> object:
    # Kubernetes sets TENSORWELL_PORT=tcp://... in every pod beside a Service named tensorwell.
    return DEFAULT_PORT if isinstance(value, str) and value.startswith("tcp://") else value


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _keys(value: object) -> object:
    if not isinstance(value, str):
        return value
    keys = [key for given in re.split("[,\n]", value) if (key := given.strip())]
    # A mistake here must stop the server, rather than leave it open.
    if not (keys and value.isascii()):
        raise ValueError("give one or more ASCII keys, separated by commas")
    for place, key in enumerate(keys, 1):
        if len(key.split()) > 1:
            raise ValueError(f"key {place} has a space in it; separate keys with commas")
    return keys


def _host_name(given: str) -> str:
    name = given.lower().removesuffix(".")
    if not re.fullmatch(r"\*|(\*\.)?[a-z0-9_][a-z0-9_.-]*", name):
        raise ValueError(
            f"{given!r} is not a name such as tensors.example or *.example, with no scheme or port"
        )
    return name


HostName = Annotated[str, AfterValidator(_host_name)]
Port = Annotated[int, BeforeValidator(_not_a_service_link), Field(ge=0, le=65535)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TENSORWELL_", env_ignore_empty=True, hide_input_in_errors=True
    )

    host: str = "127.0.0.1"
    port: Port = DEFAULT_PORT
    device: Device = "cuda_if_available"
    threads: PositiveInt | None = None

    max_body_bytes: PositiveInt = Limits.max_body_bytes
    max_tensors: PositiveInt = Limits.max_tensors
    max_generated_bytes: PositiveInt = Limits.max_generated_bytes
    max_replay_bytes: PositiveInt = Limits.max_replay_bytes
    max_memory_bytes: PositiveInt | None = None
    max_gpu_memory_bytes: PositiveInt | None = None
    max_streams: PositiveInt = 64
    stall_seconds: PositiveFloat = 60
    # Google's load balancers keep an idle connection for 600 s, and must be first to close it.
    keep_alive_seconds: PositiveInt = 620

    api_keys: Annotated[list[SecretStr], NoDecode, BeforeValidator(_keys)] = []
    allow_anonymous: bool = False
    allowed_hosts: Annotated[list[HostName], NoDecode, BeforeValidator(_listed)] = []
    repos: DirectoryPath | None = None
    repos_keep_names: bool = False
    cors_origins: Annotated[list[str], NoDecode, BeforeValidator(_listed)] = []

    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"
    drain_delay_seconds: NonNegativeFloat = 0
    grace_seconds: NonNegativeFloat = 25

    @property
    def limits(self) -> Limits:
        return Limits(**{limit.name: getattr(self, limit.name) for limit in fields(Limits)})

    @property
    def offline_limits(self) -> Limits:
        """The limits with no server to protect: `OFFLINE`'s, except for those that were set."""
        given = self.model_fields_set & {limit.name for limit in fields(Limits)}
        return replace(OFFLINE, **{name: getattr(self, name) for name in given})


def read_settings(**given: Any) -> Settings:
    """From the environment, with an error that names the variable at fault."""
    try:
        return Settings(**given)
    except ValidationError as error:
        faults = (f"TENSORWELL_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise UsageError("; ".join(faults)) from None
