"""The HTTP API. Its handlers aren't coroutines, so FastAPI runs each in a thread."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, ConfigDict, Field, model_validator

from grmr_jax import limits
from grmr_jax.data.conversations import ScoredAnswer
from grmr_jax.data.records import SHOWN
from grmr_jax.dialogs.reader import Reader
from grmr_jax.errors import UserError
from grmr_jax.layers.shortlist import CANDIDATES
from grmr_jax.server.dialogs import OpenDialogs, require_within
from grmr_jax.server.guard import Access, Guard

_PAGE = {"/": "page.html", "/page.js": "page.js", "/page.css": "page.css"}


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Texts(_Body):
    """One passage, or several documents by their names."""

    passage: str | None = None
    documents: dict[str, str] | None = None

    @model_validator(mode="after")
    def check(self) -> Self:
        if (self.passage is None) == (self.documents is None):
            raise ValueError("give either passage or documents")
        return self


class Question(_Body):
    question: str
    alternatives: int = Field(default=0, ge=0, le=CANDIDATES)


class Correction(_Body):
    text: str


class Opened(BaseModel):
    id: str


def make_app(reader: Reader, access: Access) -> FastAPI:
    dialogs = OpenDialogs()

    @asynccontextmanager
    async def expiring(_app: FastAPI) -> AsyncIterator[None]:
        """So that no text stays in memory for want of a later request."""

        async def sweep() -> None:
            while True:
                await asyncio.sleep(60)
                dialogs.expire()

        task = asyncio.create_task(sweep())
        yield
        task.cancel()

    # FastAPI's own pages of documentation would load scripts from the network.
    app = FastAPI(title="grmr-jax", version=version("grmr-jax"), docs=None, lifespan=expiring)
    app.add_middleware(Guard, access=access)
    for mistake in UserError, RequestValidationError:
        app.add_exception_handler(mistake, _refusal)
    for path in _PAGE:
        app.add_api_route(path, _page_file, include_in_schema=False)

    @app.post("/dialogs")
    def start(body: Texts) -> Opened:
        """Start a dialog."""
        documents = body.documents or {}
        size = len(body.passage or "") + sum(map(len, [*documents, *documents.values()]))
        require_within(limits.PASSAGE, size, 413)
        texts = documents if body.passage is None else body.passage
        return Opened(id=dialogs.add(size, lambda: reader.start(texts)))

    @app.post("/dialogs/{id}/questions")
    def ask(id: str, body: Question) -> ScoredAnswer:
        """Ask the next question. Offsets count Unicode code points."""
        with dialogs.use(id) as talk:
            require_within(limits.SERVED_TURNS, len(talk.steps) + 1, 409)
            return talk.ask(body.question, body.alternatives)

    @app.put("/dialogs/{id}/questions/last")
    def correct(id: str, body: Correction) -> ScoredAnswer:
        """Put the right answer in the last one's place."""
        with dialogs.use(id) as talk:
            return talk.correct(body.text)

    @app.delete("/dialogs/{id}/questions/last", status_code=204)
    def undo(id: str) -> None:
        """Take back the last question."""
        with dialogs.use(id) as talk:
            talk.undo()

    @app.get("/dialogs/{id}")
    def record(id: str) -> dict[str, Any]:
        """The dialog as a record of training data."""
        with dialogs.use(id) as talk:
            return talk.dialog.record()

    @app.delete("/dialogs/{id}", status_code=204)
    def close(id: str) -> None:
        """End the dialog, and forget its text."""
        dialogs.close(id)

    return app


async def _page_file(request: Request) -> Response:
    return FileResponse(Path(__file__).with_name(_PAGE[request.scope["path"]]))


async def _refusal(_request: Request, error: Exception) -> Response:
    """FastAPI's own would send the whole input back."""
    message = str(error) if isinstance(error, UserError) else ""
    if isinstance(error, RequestValidationError):
        faults = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors()[:SHOWN])
        listed = "; ".join(f"{place[:80]}: {cause}" for place, cause in faults)
        message = f"{listed}. Send a JSON object as application/json, as /openapi.json describes."
    return JSONResponse({"detail": message.encode(errors="backslashreplace").decode()}, 422)
