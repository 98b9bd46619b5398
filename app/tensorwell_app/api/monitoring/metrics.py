"""Prometheus metrics. Every label comes from a fixed set, never from a caller."""

from functools import cache, partial

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from tensorwell_app.api.admission import Budget

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics:
    def __init__(self, streams: Budget, working: Budget) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter, gauge, histogram = (
            partial(Counter, namespace="tensorwell", registry=self.registry),
            partial(Gauge, namespace="tensorwell", registry=self.registry),
            partial(Histogram, namespace="tensorwell", registry=self.registry, buckets=_BUCKETS),
        )
        self.requests = cache(counter("requests", "Finished requests", ["route", "status"]).labels)
        self.refusals = cache(counter("refusals", "Problems sent", ["code"]).labels)
        self.first_byte = cache(
            histogram("first_byte_seconds", "Time to the body", ["route"]).labels
        )
        self.sent = counter("sent_bytes", "Bytes of response bodies")
        self.cut_short = counter("cut_short", "Responses that ended before their last byte")
        self.failures = cache(
            counter("failures", "Responses that the server cut short", ["code"]).labels
        )

        gauge("streams", "Streams in progress").set_function(lambda: streams.used)
        gauge("streams_limit", "The most streams at once").set(streams.capacity)
        gauge("working_requests", "Requests with work in hand").set_function(lambda: working.used)
        self._reserved = gauge("memory_reserved_bytes", "Memory that requests hold", ["device"])
        self._limit = gauge("memory_limit_bytes", "Memory that requests may hold", ["device"])

    def watch_memory(self, device: str, budget: Budget) -> None:
        self._reserved.labels(device).set_function(lambda: budget.used)
        self._limit.labels(device).set(budget.capacity)
