"""A site's defaults, from relkit.toml. Flags win."""

import os
import tomllib
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from relkit.model.errors import InputError

T = TypeVar("T")

SETTINGS: dict[str, tuple[type, ...]] = {
    "timezone": (str,),
    "gpus_per_node": (int,),
    "fleet_size": (int,),
    "price": (int, float),
    "rules": (list, str),
    "db": (str,),
    "memory_limit": (str,),
    "workers": (int,),
    "date_order": (str,),
    "paper": (str,),
}


def _location() -> Path | None:
    if named := os.environ.get("RELKIT_CONFIG"):
        return Path(named)
    home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    return next(
        (path for path in (Path("relkit.toml"), home / "relkit" / "relkit.toml") if os.path.isfile(path)),
        None,
    )


@cache
def _settings() -> dict[str, Any]:
    path = _location()
    if not path:
        return {}
    try:
        written = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.", "Check RELKIT_CONFIG.") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path}: not valid TOML ({error}).", 'Write lines such as timezone = "Europe/Berlin".'
        ) from None
    settings = {
        key.lower().replace("-", "_").replace("time_zone", "timezone"): value
        for key, value in written.items()
    }
    for key, value in settings.items():
        if key not in SETTINGS:
            raise InputError(f"{path}: unknown setting {key!r}.", f"The settings are {', '.join(SETTINGS)}.")
        if type(value) not in SETTINGS[key]:
            kind = "text in quotes" if str in SETTINGS[key] else "a number"
            raise InputError(f"{path}: {key} = {value!r} is not {kind}.", "Mend that line.")
    # Paths are relative to the file, so that it works from any folder.
    rules = settings.get("rules", [])
    settings["rules"] = [
        path.parent / os.path.expanduser(str(each)) for each in ([rules] if isinstance(rules, str) else rules)
    ]
    if "db" in settings:
        settings["db"] = path.parent / os.path.expanduser(settings["db"])
    return settings


def setting(name: str, flag: T) -> T:
    """The flag's value if it was given, else the site's."""
    return cast(T, _settings().get(name)) if flag is None else flag


def site_rules(flag: list[Path] | None) -> tuple[Path, ...]:
    return tuple(flag or _settings().get("rules", ()))
