"""Maturin's build, with the program added. Maturin itself packs either a module or a program."""

import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import build_editable, build_sdist, get_requires_for_build_wheel

__all__ = ["build_editable", "build_sdist", "build_wheel", "get_requires_for_build_wheel"]

DATA = Path("logit_sampler._native.data")


def build_program(profile: str) -> Path:
    command = ["cargo", "build", "--locked", "--package", "logit-sampler", "--bin", "logit-sampler"]
    options = ["--profile", profile, "--message-format", "json-render-diagnostics"]
    messages = map(json.loads, subprocess.check_output(command + options).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def build_wheel(
    wheel_directory: str, config_settings: Mapping[str, Any] | None = None, metadata_directory: str | None = None
) -> str:
    """`LOGIT_SAMPLER_PROFILE` names a Cargo profile other than `release`."""
    profile = os.environ.get("LOGIT_SAMPLER_PROFILE", "release")
    given = maturin.get_maturin_pep517_args(config_settings)
    (DATA / "scripts").mkdir(parents=True, exist_ok=True)
    try:
        shutil.copy(build_program(profile), DATA / "scripts")
        return str(maturin.build_wheel(wheel_directory, {"maturin.build-args": [*given, "--profile", profile]}))
    finally:
        shutil.rmtree(DATA)
