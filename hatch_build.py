"""Puts the widgets, notebooks and catalog inside the package when a wheel is built."""

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "standard":  # an editable install uses them where they are
            for name in ("widgets", "notebooks", "data_catalog.yaml"):
                build_data["force_include"][name] = f"gazelab/{name}"
