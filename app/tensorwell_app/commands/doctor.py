"""`tensorwell doctor`."""

import argparse
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from tensorwell._terminal.arguments import Commands, add_command, add_json
from tensorwell._terminal.output import print_json, print_table
from tensorwell_app.settings import read_settings
from tensorwell_schemas.devices import parse_device


def register(commands: Commands) -> None:
    parser = add_command(commands, "doctor", _doctor)
    parser.add_argument(
        "--device", type=_device, default="default", help="default: the one that a server would use"
    )
    add_json(parser)


def _device(text: str) -> str:
    try:
        return parse_device(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _doctor(arguments: argparse.Namespace) -> int:
    """Check each generator against its reference, and print a report to paste."""
    from tensorwell_app.engine import Engine
    from tensorwell_app.engine.diagnosis import Doctor

    engine = Engine(read_settings())
    device = engine.host.resolve(arguments.device)
    doctor = Doctor(engine, device)
    checks, devices = list(doctor.checks()), engine.devices
    report = {
        "ok": all(check.agrees for check in checks) and not devices.unusable,
        "versions": _versions(),
        "device": device,
        "devices": {
            **{name: devices.platforms.get(name, "not checked") for name in devices.offered()},
            **{name: f"not offered: {why}" for name, why in devices.unusable.items()},
        },
        "kernels": {
            **engine.kernels(),
            **{f"portable on {name}": how.portable for name, how in devices.kernels.items()},
            **{f"torch on {name}": how.torch for name, how in devices.kernels.items()},
        },
        "checks": [check._asdict() for check in checks],
        "rates": doctor.rates(),
    }
    (print_json if arguments.json else _print)(report)
    return 0 if report["ok"] else 1


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version(), "system": platform.platform()}
    for package in ("tensorwell", "torch", "numba", "triton"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def _print(report: dict[str, Any]) -> None:
    checks = [
        (check["rng"], check["draw"], check["reference"], "same" if check["agrees"] else "DIFFERS")
        for check in report["checks"]
    ]
    tables = {
        ("software", "version"): report["versions"].items(),
        ("device", "is"): report["devices"].items(),
        ("draw", "made by"): report["kernels"].items(),
        ("rng", "draw", "beside", "result"): checks,
        ("float32", "GB/s"): report["rates"].items(),
    }
    for headings, rows in tables.items():
        print_table(headings, rows)
        print()
    print(
        f"checked on {report['device']}: {'all is well' if report['ok'] else 'SOMETHING IS WRONG'}"
    )
