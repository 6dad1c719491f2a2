"""Time torch.nn.LSTM on the training step of BenchmarkLSTMTraining: python lstm_speed.py [STEPS]."""

import statistics
import sys
import time

import torch

steps = int(sys.argv[1]) if sys.argv[1:] else 100
layer, x = torch.nn.LSTM(256, 256), torch.randn(steps, 32, 256)
optimiser = torch.optim.SGD(layer.parameters(), lr=0.01)
times = []
while sum(times) < 2 or len(times) < 5:
    start = time.perf_counter()
    optimiser.zero_grad()
    layer(x)[0].square().mean().backward()
    optimiser.step()
    times.append(time.perf_counter() - start)
print(f"{steps} steps: median {statistics.median(times[2:]) * 1000:.1f} ms on {torch.get_num_threads()} threads")
