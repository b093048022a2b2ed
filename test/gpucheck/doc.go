// Package gpucheck proves on a real GPU that gpushare's isolation holds.
//
// Each row starts programs with and without `gpushare run`, and judges them by what the driver
// reports from outside, or by the work that they get done. The programs are in programs/; they
// read one order a line and answer in lines of JSON.
//
// Every row has a timeout, and no failure stops the rest. A row that cannot run says SKIP and why. The exit status is 0
// if all passed, 1 if any failed, 2 if the check could not start, and 3 if none failed but some were skipped. The results
// are table.txt, results.json, and a folder in rows/ for each row, with every order and answer in runner.log. A worker's
// stderr is in the folder of the row that started it. Use --length before trusting a near miss, or quoting a figure.
//
// The machine needs the processor type, and at least the glibc, of the one that built the bundle. JAX and CuPy are tested
// if they are there. The check changes none of the card's settings, and asks for at most 1.5 GiB of managed memory.
//
// # Memory
//
// Each program has a limit of 4 GiB (managed memory: 1 GiB) and asks for half as much again. The judge is the card's own
// figure for memory in use, read through NVML from another process about every 5 ms.
//
//   - A row for each of CUDA's allocators passes if that figure never exceeds the limit, and the program sees the limit
//     as the total, gets most of it, meets the ordinary out-of-memory error, and carries on. Without gpushare it must go
//     over. A heap is allocated at a launch, so it may fail as "out of resources".
//   - The PyTorch, JAX and CuPy rows need the framework's own error, and a right matrix product before and after.
//   - two-processes: two processes on one budget each ask for 60% at once, 200 times, and exactly one succeeds each time.
//   - nvidia-smi shows the limit as the total, and none of a neighbour's use.
//   - monitor: the memory metric of each of two tenants is within 2% of what the card's figure grew by.
//   - recording: the recorder saw answered calls and a refused one.
//
// A recording, driver-calls.jsonl, has one JSON object for each ioctl, device mapping and step of the program, with the
// driver's own answers, and "denied" on calls that the shim refused. It holds the card's UUID: replace that before you
// publish it.
//
// # Overhead
//
// Six pairs of processes, one of each under the shim, time the same calls by turns. The quickest CUDA start may take
// 10 ms longer, the median launch 1% longer, and the median allocation 5% longer.
//
// # Compute
//
// Figures are percentages of a job's speed alone. Most rows run on each of four PyTorch workloads: matmul, a product of
// half-precision matrices; graphs, a CUDA graph of 128 small kernels; train, an eager step of a residual network; and
// sort, an upload, a sort and a running sum. Keep the governor from being tuned on the last.
//
//   - shares-*, sync-*: each job is within 1 point of its share. In sync-*, the largest share waits for each of its 1 ms
//     or 10 ms kernels. Only at 75:25 does it meet all four workloads.
//   - four-processes: within 2 points, and each of the four gets 3. long-kernels, two-cards: within 3 points.
//   - total-of-2, total-of-5, half-idle, lone-10: the card does 99%, 98%, 95% and 99.5% of what it can.
//   - cap-*: within 1 point of GPU time, with pauses under 100 ms. A changed cap is in effect within 1 s: two
//     workloads have it lowered, and two raised.
//   - cap-25-gaps: a job of single 10 ms kernels with 10 ms rests gets 20 to 29 of the 50 that it would take.
//   - critical-gaps: the same job is latency-critical with share 25, and a busy 75 keeps 72.
//   - arrival, arrival-after-quiet: a 75 that starts work beside a busy 25 has the card to itself within 100 ms.
//   - latency-beside-1, -2: p99 grows by at most 5% and 10%, while training keeps 90% of the time left. They are
//     skipped on a card that takes over 5.5 ms for a request (an H100: about 4), where the server nears its share of 25.
//   - cpu-contended, cpu-uncontended: the governor and each shim's thread take under 3% and 0.1% of a core.
//   - neighbour-stopped: a 25 gets 95 while the 75 is stopped. governor-stopped: a cap of 25 holds within 2 points, and
//     each of two trainers beside a latency-critical server gets 30.
//   - monitor: a busy tenant's compute metric is within 10% of the card's utilisation, and an idle one's is none.
//
// A speed is measured over 0.7 s (longer for rare turns), with the middle weighted most, so that where a turn falls moves
// it by about one step at most. Plain time-slicing is not judged, and gets half as long: it is good to a point.
// A card slows as it warms, so speed alone is measured again before lone-10 and shares-99:1, which leave the least room.
//
// The governor times work that queue pointers hide by pausing the job for 2 ms, often at first. So the latency and gaps
// rows have 2 s of warm-up, on workers that have run nothing else, and half-idle has 0.5 s. Latency is then measured over
// 6.3 s, which holds about 215 requests, so its p99 is the third worst. Without gpushare it is the worst of about forty.
//
// A capped card rests and raises its clock, so a cap is judged by time: the rate of steps, times the length of those that
// no pause broke. Steps over 3 ms hide that length; such a row says "by speed". A step's excess over its usual length is
// the sum of the pauses in it. One that takes half of a turn (4 ms at a cap of 10) can hold several: if they add up to
// over 100 ms but each could be under, the row says "pauses unknown", and is judged by its time alone.
package gpucheck
