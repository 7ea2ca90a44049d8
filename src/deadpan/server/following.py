"""Serve whichever version an alias names. A new one is loaded and probed beside the old, and only then swapped in."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from deadpan.display import printable, say
from deadpan.kinds import open_probed
from deadpan.operation.registry import Registry
from deadpan.prediction import Model, Prediction

POLL_SECONDS, _POLLS_AFTER_FAILURE = 2, 30


class Follower:
    def __init__(self, uri: str) -> None:
        self.uri, self.registry = uri, Registry(Path.cwd())
        version = self.registry.resolve(uri)
        self._use(open_probed(self.registry.folder(version)), version.version)

    @property
    def threshold(self) -> float:
        return self.model.threshold

    def predict(
        self, texts: Sequence[str], contexts: Sequence[Sequence[str]] | None = None, threshold: float | None = None
    ) -> list[Prediction]:
        return self.model.predict(texts, contexts, threshold)

    def follow(self, stop: threading.Event) -> None:
        said, broken, polls = "", None, 0
        while not stop.wait(POLL_SECONDS):
            try:
                version, polls = self.registry.resolve(self.uri), polls + 1
                # The cause may have been a download, so a broken version is tried again now and then.
                if version.version != self.version and (version.version != broken or polls > _POLLS_AFTER_FAILURE):
                    broken, polls = version.version, 0
                    self._use(open_probed(self.registry.folder(version)), version.version)
                    said, broken = "", None
                    say(f"Now serving version {self.version}, {self.name}.")
            except Exception as error:  # nothing may end the following, or the serving
                if said != (said := printable(f"Keeping version {self.version}. {error}")):
                    say(said)

    def _use(self, model: Model, version: str) -> None:
        self.model, self.name, self.manifest, self.version = model, model.name, model.manifest, version


@contextmanager
def following(uri: str) -> Iterator[Model]:
    follower, stop = Follower(uri), threading.Event()
    threading.Thread(target=follower.follow, args=[stop], daemon=True).start()
    try:
        yield follower
    finally:
        stop.set()
