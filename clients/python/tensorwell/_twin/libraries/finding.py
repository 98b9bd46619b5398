"""Which library's class a config describes. A repository's own code is never imported."""

from importlib.util import find_spec

from tensorwell._twin.libraries.architecture import Architecture, Config, LibraryError

_INSTALL = "the extra `twins` of tensorwell or tensorwell-client brings it"


def library_of(config: Config) -> str | None:
    if isinstance(config.get("_class_name"), str):
        return "diffusers"
    return "transformers" if isinstance(config.get("model_type"), str) else None


def architecture_of(config: Config) -> Architecture:
    """Raises LibraryError, with the reason, if no installed library knows the model."""
    if (library := library_of(config)) is None:
        raise LibraryError("it has no config.json of transformers or diffusers")
    for package in (library, "torch", "accelerate"):
        if find_spec(package) is None:
            raise LibraryError(f"{package} is not installed; {_INSTALL}")
    if library == "diffusers":
        from tensorwell._twin.libraries.diffusers_models import DiffusersArchitecture

        return DiffusersArchitecture.of(config)
    from tensorwell._twin.libraries.transformers_models import TransformersArchitecture

    return TransformersArchitecture.of(config)
