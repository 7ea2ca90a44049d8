"""The HTTP interface: POST /predict, a page to try it on, health, readiness and Prometheus metrics."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from deadpan.drift import Tally
from deadpan.prediction import Model, Prediction
from deadpan.server.batching import Batcher, Overloaded
from deadpan.server.guard import MAX_BODY_BYTES, Guard, reply

MAX_INPUTS, MAX_CHARACTERS, MAX_TURNS = 1000, 100_000, 100
_SAVE_SECONDS = 60
_CAPACITY = {"detector": 8192, "reasoner": 256}  # some seconds of a detector's work, and minutes of a reasoner's


def _whole(value: Any) -> Any:
    # Half an emoji, left by a client that cut a text, must not fail every other input of the request.
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


Text = Annotated[str, Field(max_length=MAX_CHARACTERS), BeforeValidator(_whole)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")
    text: Text | None
    context: Annotated[list[Text], Field(max_length=MAX_TURNS)] | None = Field(None, description="Earlier turns")


class Inputs(BaseModel):
    model_config = ConfigDict(extra="forbid")
    inputs: Annotated[list[Input], Field(max_length=MAX_INPUTS)]


class Predictions(BaseModel):
    predictions: list[Prediction]
    model: str


def create_app(model: Model, api_key: str | None = None, capacity: int | None = None) -> FastAPI:
    batcher = Batcher(model, capacity or _CAPACITY[model.manifest.kind])
    registry = CollectorRegistry()
    requests = Counter("deadpan_requests", "Requests to /predict, by status code", ["code"], registry=registry)
    verdicts = Counter("deadpan_predictions", "Texts, by outcome", ["outcome"], registry=registry)
    seconds = Histogram("deadpan_request_seconds", "Time to answer /predict", registry=registry)
    Gauge("deadpan_load", "Texts waiting or running", registry=registry).set_function(lambda: batcher.load)
    serving = Gauge("deadpan_model", "The model being served", ["model"], registry=registry)
    scores = Tally()

    async def save_scores() -> None:
        while True:
            await asyncio.sleep(_SAVE_SECONDS)
            scores.save()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        workers = [asyncio.create_task(batcher.work()), asyncio.create_task(save_scores())]
        yield
        for worker in workers:
            worker.cancel()
        scores.save()

    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(title="deadpan", version=version("deadpan"), lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, api_key=api_key, count=lambda code: requests.labels(code).inc())
    problems: dict[int | str, dict[str, Any]] = {
        401: {"description": "The server has an API key, and `Authorization: Bearer KEY` is missing or wrong"},
        413: {"description": f"The body is over {MAX_BODY_BYTES:,} bytes"},
        503: {"description": "Overloaded; try again after Retry-After seconds"},
    }

    @app.post("/predict", response_model=Predictions, responses=problems)
    async def predict(body: Inputs) -> Response:
        """One prediction for each input, in order."""
        started = time.perf_counter()
        try:
            found = await batcher.predict([i.text or "" for i in body.inputs], [i.context or [] for i in body.inputs])
        except Overloaded:
            return reply(503, "The server is overloaded. Try again shortly.", {"Retry-After": "1"})
        for prediction in found:
            verdicts.labels({True: "sarcastic", False: "plain", None: prediction.status}[prediction.sarcastic]).inc()
            scores.add(prediction.model, prediction.probability)
        seconds.observe(time.perf_counter() - started)
        name = found[0].model if found else model.name  # the model can have been swapped since
        answer = {"predictions": [prediction.to_dict() for prediction in found], "model": name}
        return Response(json.dumps(answer), media_type="application/json")

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        # The default reply echoes the input, which can be huge, or impossible to encode.
        return reply(422, [{key: item[key] for key in ("loc", "msg", "type")} for item in error.errors()[:10]])

    @app.exception_handler(400)
    async def unreadable(request: Request, error: Exception) -> Response:
        return reply(422, "The body is not JSON in UTF-8.")

    @app.get("/health")
    async def health() -> dict[str, str]:
        """The process is alive."""
        return {"status": "ok"}

    @app.get("/ready", responses={503: problems[503]})
    async def ready() -> Any:
        """The model is loaded and there is room for more work."""
        return (
            {"status": "ready", "model": model.name} if batcher.load < batcher.capacity else reply(503, "Overloaded.")
        )

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus metrics."""
        serving.clear()
        serving.labels(model.name).set(1)
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    page = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    policy = (
        "default-src 'none'; connect-src 'self'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
    )

    @app.get("/", include_in_schema=False)
    @app.get("/docs", include_in_schema=False)
    async def index() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    return app
