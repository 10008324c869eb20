"""When a run of message passing has settled, and when it never will."""

import numpy as np

from gpuap.backends.protocol import NEVER, Messages

# Times are in units of 1 / (1 - damping) iterations, over which a message is forgotten.
OPENING = 10  # exemplars are still emerging
WARM_UP = 20  # healthy runs swing wildly for this long
LATE = 50  # by now, most runs that will settle have
SWING_WINDOW = 5
DWINDLING = 0.9
FLICKER_SHARE = 0.02
LATE_FLICKER_SHARE = 0.25  # covering by min_similarity has many near ties, which no damping settles
FEW = 6  # points, which polishing settles whatever their share
FORBIDDEN = NEVER * 1e-12  # the r(k,k) of a forbidden point is under this from the start


class Watch:
    """Follows one run. `stop` is "exemplars", "assignments", or a tolerance on own messages."""

    def __init__(self, n: int, damping: float, stop: str | float, window: int) -> None:
        self.damping, self.stop, self.window = damping, stop, window
        self.iteration = self.stable = self.count = 0
        self.exemplars = np.zeros(n, bool)
        self.changed = np.zeros(n, np.int32)  # when each point's watched value last changed
        self.history: list[np.ndarray] = []  # each iteration's exemplars, as packed bits
        self.entries: list[int] = []  # how many points became exemplars, in each iteration
        self.watched: np.ndarray = np.zeros(n, bool if stop == "exemplars" else float)

    def update(self, messages: Messages) -> None:
        """Do an iteration."""
        exemplars = messages.step()
        self.iteration += 1
        self.entries.append(int(np.count_nonzero(exemplars > self.exemplars)))
        count = int(np.count_nonzero(exemplars))
        same = self.history and not self.entries[-1] and count == self.count
        self.history.append(self.history[-1] if same else np.packbits(exemplars))
        self.exemplars, self.count = exemplars, count
        if isinstance(self.stop, str):
            watched = exemplars if self.stop == "exemplars" else messages.choices()
            moved = np.flatnonzero(watched != self.watched)
        else:
            watched = np.stack(messages.own())
            # Dividing out the damping measures the distance to a fixed point, not the step.
            change = np.abs(watched - self.watched).max(axis=0) / (1 - self.damping)
            moved = np.flatnonzero((change >= self.stop) & (watched[0] > FORBIDDEN))
        self.watched, self.changed[moved] = watched, self.iteration
        self.stable = self.stable + 1 if not len(moved) else int(isinstance(self.stop, str))

    @property
    def opening(self) -> bool:
        return self.iteration < round(OPENING / (1 - self.damping))

    def settled(self) -> bool:
        return self.count > 0 and self.stable >= (self.window if isinstance(self.stop, str) else 1)

    def only_flickers(self) -> bool:
        """Whether so few points still change that polishing can settle them."""
        if not isinstance(self.stop, str) or self.iteration < max(self.window, self._time(WARM_UP)):
            return False
        restless = int(np.count_nonzero(self.changed > self.iteration - self.window + 1))
        allowed = FLICKER_SHARE * self.count
        if self.iteration >= self._time(LATE):
            share = min(LATE_FLICKER_SHARE * self.count, FLICKER_SHARE * len(self.exemplars))
            allowed = max(FEW, share)
        return self.count > 0 and restless <= allowed

    def oscillates(self) -> bool:
        """Whether crowds of points keep becoming exemplars. In a healthy run the crowds dwindle."""
        window = self._time(SWING_WINDOW)
        if self.iteration < self._time(WARM_UP) or self.iteration % window:
            return False
        lately, before = sum(self.entries[-window:]), sum(self.entries[-2 * window : -window])
        return lately > max(len(self.exemplars) / 4, DWINDLING * before)

    def _time(self, units: int) -> int:
        return round(units / (1 - max(self.damping, 0.9)))
