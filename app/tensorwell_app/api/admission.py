"""What requests share, and who holds how much. Used only on the event loop, so it has no locks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from starlette.requests import Request

from tensorwell_app.scheduling.cancelling import CancelToken
from tensorwell_schemas.errors import Busy
from tensorwell_schemas.limits import enforce

_SIXTEENTHS_FOR_LARGE = 15
_SMALL_PER_BUDGET = 128


@dataclass(eq=False)
class Budget:
    """Something limited that requests share. `name` is the setting that limits it."""

    what: str
    name: str
    capacity: int
    used: int = 0

    def limit_for(self, held: int) -> tuple[int, str]:
        """The limit on `used` for a request that would hold this much, and its name."""
        return self.capacity, self.name


class MemoryBudget(Budget):
    """Keeps its last part for small requests, so that large ones cannot shut them out."""

    def limit_for(self, held: int) -> tuple[int, str]:
        if held <= self.capacity // _SMALL_PER_BUDGET:
            return self.capacity, self.name
        share = _SIXTEENTHS_FOR_LARGE
        return self.capacity * share // 16, f"{share}/16 of {self.name}"


class Lease:
    """All that one request holds. It is released once, in one place, however the request ends."""

    def __init__(self, watch_caller: Callable[[], None]) -> None:
        self.token = CancelToken()
        self.watch_caller = watch_caller
        """Starts to cancel the request if its caller leaves. Call it after the body is read."""
        self._held: dict[Budget, int] = {}

    def take(self, budget: Budget, amount: int) -> None:
        held = self.held(budget) + amount
        limit, name = budget.limit_for(held)
        enforce(budget.what, held, limit, name, "send a smaller request")
        if amount and budget.used + amount > limit:
            raise Busy(
                f"{budget.what}: other requests hold {budget.used:,} of {limit:,} "
                f"({name}); try again shortly"
            )
        budget.used += amount
        self._held[budget] = held

    def held(self, budget: Budget) -> int:
        return self._held.get(budget, 0)

    @contextmanager
    def briefly(self, budget: Budget) -> Iterator[None]:
        """Give back, when the block ends, whatever the block took from this budget."""
        before = self.held(budget)
        try:
            yield
        finally:
            budget.used -= self.held(budget) - before
            self._held[budget] = before

    def release(self) -> None:
        for budget, amount in self._held.items():
            budget.used -= amount
        self._held.clear()


def lease_of(request: Request) -> Lease:
    lease: Lease = request.scope["lease"]
    return lease
