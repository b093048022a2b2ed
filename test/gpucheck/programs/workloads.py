"""The jobs whose speed the check measures. Each builds a function that queues one step of work."""

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import nn

Step = Callable[[], object]


def matmul() -> Step:
    """Multiply two large half-precision matrices."""
    left, right, product = torch.randn(3, 8192, 8192, device="cuda", dtype=torch.float16)
    return lambda: torch.mm(left, right, out=product)


def graph_of_layers(layers: int, rows: int, width: int) -> Step:
    """Replay a perceptron's forward pass as one CUDA graph."""
    weight = torch.randn(width, width, device="cuda", dtype=torch.float16) / width**0.5
    batch = torch.randn(rows, width, device="cuda", dtype=torch.float16)

    def forward() -> None:
        hidden = batch
        for _ in range(layers):
            hidden = torch.tanh(hidden @ weight)

    # cuBLAS sets itself up at its first call on a stream, which it cannot do during a capture.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        forward()
    stream.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        forward()

    # The graph holds only the addresses of its inputs, so the step must keep them alive.
    def replay(_inputs: object) -> None:
        graph.replay()

    return partial(replay, (weight, batch))


def train() -> Step:
    """Train a residual convolutional network eagerly, on one batch."""
    channels, classes, images = 128, 10, 64
    stem = nn.Conv2d(3, channels, 3, padding=1)
    blocks = [
        nn.Sequential(
            nn.Conv2d(channels, channels, 5, padding=2, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
        )
        for _ in range(8)
    ]
    head = nn.Linear(channels, classes)
    parameters = list(nn.ModuleList([stem, *blocks, head]).to("cuda").parameters())
    batch = torch.randn(images, 3, 32, 32, device="cuda")
    labels = torch.randint(classes, (images,), device="cuda")

    # Plain gradient descent, because torch.optim takes seconds to import what it needs.
    def step() -> None:
        hidden = stem(batch)
        for block in blocks:
            hidden = hidden + block(hidden)
        loss = nn.functional.cross_entropy(head(hidden.mean((2, 3))), labels)
        gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            for parameter, gradient in zip(parameters, gradients, strict=True):
                parameter.sub_(gradient, alpha=1e-5)

    return step


def sort() -> Step:
    """Upload keys on a second stream, then sort and sum them: bound by memory, not arithmetic."""
    fresh = torch.rand(1 << 18).pin_memory()
    keys = torch.rand(1 << 24, device="cuda")
    uploads = torch.cuda.Stream()

    def step() -> None:
        uploads.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(uploads):
            keys[: len(fresh)].copy_(fresh, non_blocking=True)
        torch.cuda.current_stream().wait_stream(uploads)
        keys.sort().values.cumsum(0)

    return step


def kernel(milliseconds: int) -> Step:
    """Launch one kernel that needs this much of the card's time."""
    occupy = ctypes.CDLL(str(Path(__file__).with_name("liboccupy.so"))).occupy
    occupy.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_void_p]
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    stream = torch.cuda.current_stream().cuda_stream

    def step() -> None:
        if error := occupy(processors, 1000 * milliseconds, stream):
            message = f"launching a kernel: CUDA error {error}"
            raise RuntimeError(message)

    return step


def lockstep() -> Step:
    """Multiply on two cards and wait for both, as a collective operation would."""
    cards = [torch.randn(2, 8192, 8192, device=f"cuda:{i}", dtype=torch.float16) for i in (0, 1)]

    def step() -> None:
        for matrix, product in cards:
            torch.mm(matrix, matrix, out=product)
        for card in cards:
            torch.cuda.synchronize(card.device)

    return step


WORKLOADS: dict[str, Callable[[], Step]] = {
    "matmul": matmul,
    "graphs": partial(graph_of_layers, layers=64, rows=1024, width=2048),
    "train": train,
    "sort": sort,
    "inference": partial(graph_of_layers, layers=40, rows=2048, width=4096),  # 4 ms on an H100
    "kernel-1ms": partial(kernel, 1),
    "kernel-10ms": partial(kernel, 10),
    "kernel-100ms": partial(kernel, 100),
    "lockstep": lockstep,
}
