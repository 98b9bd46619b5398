"""What the server is set beside. `python -m benchmarks.peers NAME --port N` serves one."""

import socket
import sys
from collections.abc import Iterator
from typing import Any

BLOCK = 2 * 2**20


def bare_socket(port: int) -> None:
    """Reads a size, and sends that many bytes from one buffer."""
    block = memoryview(b"\1" * BLOCK)
    with socket.create_server(("127.0.0.1", port)) as listener:
        while True:
            with listener.accept()[0] as connection:
                for _ in range(int(connection.recv(64) or 0) // BLOCK):
                    connection.sendall(block)


def plain_fastapi(port: int) -> None:
    """The route that one would write first, on the same parser and event loop as Tensorwell."""
    import safetensors.torch
    import torch
    import uvicorn
    from fastapi import FastAPI, Response
    from pydantic import BaseModel

    class Ask(BaseModel):
        shape: list[int]
        seed: int

    app = FastAPI()

    @app.post("/v1/tensors")
    def make(ask: Ask) -> Response:
        tensor = torch.rand(ask.shape, generator=torch.Generator().manual_seed(ask.seed))
        return Response(safetensors.torch.save({"x": tensor}))

    uvicorn.run(app, port=port, http="h11", access_log=False)


def flight(port: int) -> None:
    """Streams blocks from torch as record batches, with no copy on the way into Arrow."""
    import pyarrow as pa
    import torch
    from pyarrow.flight import FlightServerBase, GeneratorStream

    torch.set_num_threads(1)
    schema = pa.schema([("x", pa.float32())])

    def batches(op: str, size: int) -> Iterator[Any]:
        generator = torch.Generator().manual_seed(0)
        for _ in range(size // BLOCK):
            block = getattr(torch, op)(BLOCK // 4, generator=generator)
            yield pa.record_batch([pa.array(block.numpy())], schema=schema)

    class Server(FlightServerBase):  # type: ignore[misc]
        def do_get(self, context: object, ticket: Any) -> Any:
            op, size = ticket.ticket.decode().split()
            return GeneratorStream(schema, batches(op, int(size)))

    Server(f"grpc://127.0.0.1:{port}").serve()


if __name__ == "__main__":
    {"socket": bare_socket, "fastapi": plain_fastapi, "flight": flight}[sys.argv[1]](
        int(sys.argv[3])
    )
