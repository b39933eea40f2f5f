"""The page of `depthsign play`: passes events to the game, and sends its state."""

from dataclasses import dataclass
from typing import Any

from aiohttp import web

from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area
from depthsign.detect.detection import Detection, Event
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.game import Game
from depthsign.stream.supervisor import Supervisor
from depthsign.web.live_pages.supervisor_page import SupervisorPage
from depthsign.web.server import read_json

BOARD_FILL_FRACTION = 0.82
MAX_ZOOM = 2.5
MIN_DISTANCE_M = 0.8
MIN_RANGE_M = 0.3
RING_WIDTH_M = 0.19
MIN_RING_WIDTH_PX = 55
"""The width at which a two-hand ring is detectable: within 2 m of a Kinect."""


@dataclass
class _OpponentRequest:
    opponent: str


class PlayOutput(SupervisorPage):
    """Runs `game` on the events of `supervisor`'s one source. `port` is as for `PageServer`."""

    def __init__(self, supervisor: Supervisor, game: Game, port: int | None = None) -> None:
        is_selected = supervisor.settings.tuning.is_selected
        labels = {label for label, shape in supervisor.shapes if is_selected(label, shape)}
        if not {"X", "O"} <= labels:
            raise InputError(
                f"the game requires the labels X and O, got {', '.join(sorted(labels))}; "
                "use --model xo, without --only"
            )
        self._game = game
        super().__init__(supervisor, "play", [web.post("/api/opponent", self._set_opponent)], port)

    def build_state(self, source_index: int) -> dict[str, Any]:
        return super().build_state(source_index) | {"game": self._game.get_state()}

    def get_image_area(self) -> Area:
        """Zoom until the board nearly fills the image, so that it is legible across a room."""
        if self._game.phase == "waiting":
            return FULL_IMAGE_AREA
        x, y, width, height = self._game.area
        side = min(max(max(width, height) / BOARD_FILL_FRACTION, 1 / MAX_ZOOM), 1)
        centre = x + width / 2, y + height / 2
        left, top = (min(max(value - side / 2, 0), 1 - side) for value in centre)
        return left, top, side, side

    def get_distance_limits(self, frame: Frame | None) -> tuple[float, float]:
        near_m, far_m = super().get_distance_limits(frame)
        near_m = max(near_m, MIN_DISTANCE_M)
        if frame:
            far_m = min(far_m, frame.focal * RING_WIDTH_M / MIN_RING_WIDTH_PX)
        return near_m, max(far_m, near_m + MIN_RANGE_M)

    def on_scan(self, camera: int, number: int, time: float, detections: list[Detection]) -> None:
        self.schedule_update(self._advance_game, time)

    def event(self, camera: int, event: Event) -> None:
        super().event(camera, event)
        self.schedule_update(self._pass_event_to_game, event)

    def _advance_game(self, time_s: float) -> None:
        self._game.advance_time(time_s, {person.id for person in self.sources[0].people})

    def _pass_event_to_game(self, event: Event) -> None:
        if frame := self.sources[0].frame:
            self._game.handle_event(event, frame)
        if self._game.area != self.supervisor.settings.area:
            self.supervisor.change(area=self._game.area)  # So that `Event.cell` is the board's.

    async def _set_opponent(self, request: web.Request) -> web.Response:
        self._game.set_opponent((await read_json(request, _OpponentRequest)).opponent)
        return web.Response()
