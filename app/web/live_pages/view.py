"""The page of `--view`: what the detector sees, and settings that apply while it runs."""

from pathlib import Path
from typing import Any, Literal

import msgspec
from aiohttp import web
from msgspec import UNSET, UnsetType

from depthsign.config import update_config
from depthsign.detect.aggregation.grid import Area
from depthsign.stream.settings import Settings
from depthsign.stream.supervisor import Supervisor
from depthsign.web.live_pages.supervisor_page import SupervisorPage, get_working_directory
from depthsign.web.server import read_json

DEFAULT_CONFIG_NAME = "depthsign.toml"


class _SettingsChange(msgspec.Struct, forbid_unknown_fields=True):
    shape_scores: dict[str, float] = {}
    near: float | UnsetType = UNSET
    far: float | UnsetType = UNSET
    mirror: bool | UnsetType = UNSET
    area: Area | UnsetType = UNSET
    mount: Literal["auto"] | tuple[float, float] | UnsetType = UNSET
    follow: Literal["all", "nearest"] | UnsetType = UNSET
    zone: tuple[float, float, float, float] | UnsetType | None = UNSET


class ViewOutput(SupervisorPage):
    """Serves the `--view` page.

    Args:
        supervisor: The supervisor whose `outputs` will include this page.
        port: As for `PageServer`.
        config_path: The file for "Save settings". None is depthsign.toml in the working directory.
    """

    def __init__(
        self, supervisor: Supervisor, port: int | None = None, config_path: Path | None = None
    ) -> None:
        self._config_path = config_path
        self._unsaved_options: dict[str, Any] = {}
        routes = [
            web.post("/api/settings", self._change_settings),
            web.post("/api/save-settings", self._save_settings),
        ]
        super().__init__(supervisor, "view", routes, port)

    def build_state(self, source_index: int) -> dict[str, Any]:
        settings, source = self.supervisor.settings, self.sources[source_index]
        get_threshold = settings.tuning.get_threshold
        return super().build_state(source_index) | {
            "detections": [
                {"label": detection.label, "box": detection.box}
                for detection in source.detections
                if detection.score >= get_threshold(detection.label, detection.shape)
                and detection.keypoints is None
            ],
            "settings": _get_editable_options(settings),
            "thresholds": [get_threshold(*shape) for shape in source.shapes],
        }

    async def _change_settings(self, request: web.Request) -> web.Response:
        fields = msgspec.structs.asdict(await read_json(request, _SettingsChange))
        changes = {name: value for name, value in fields.items() if value is not UNSET}
        scores = changes.pop("shape_scores")
        self.supervisor.change(
            shape_scores=self.supervisor.settings.tuning.shape_scores | scores, **changes
        )
        if scores:
            changes["min-score"] = self._unsaved_options.get("min-score", {}) | scores
        self._unsaved_options |= changes
        return web.Response()

    async def _save_settings(self, request: web.Request) -> web.Response:
        path = self._config_path or Path(DEFAULT_CONFIG_NAME)
        if not path.is_absolute():
            path = get_working_directory() / path
        options = self._unsaved_options
        if not path.exists():
            options = _get_non_default_options(self.supervisor.settings, self.supervisor.shapes)
        elif not options:
            return web.Response(text=f"No setting has changed, so {path} was left as it is.")
        update_config(path, options)
        self._unsaved_options = {}
        return web.Response(text=f"Saved. Next time, add --config {path}")


def _get_editable_options(settings: Settings) -> dict[str, Any]:
    tuning_names = ("near", "far", "mount", "follow", "zone")
    options = {name: getattr(settings.tuning, name) for name in tuning_names}
    return options | {"mirror": settings.mirror, "area": settings.area}


def _get_non_default_options(settings: Settings, shapes: list[tuple[str, str]]) -> dict[str, Any]:
    """Return what a new config file needs to reproduce the settings that the page shows."""
    defaults = Settings()
    default_options = _get_editable_options(defaults)
    options = {
        name: value
        for name, value in _get_editable_options(settings).items()
        if value != default_options[name]
    }
    scores = {
        shape: score
        for label, shape in shapes
        if (score := settings.tuning.get_threshold(label, shape)) != defaults.tuning.min_score
    }
    return options | ({"min-score": scores} if scores else {})
