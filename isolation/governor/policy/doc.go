// Package policy decides who runs on each card. It does no I/O and reads no clock: times are
// durations since any fixed instant.
//
// Each job with work is due a rate: its share, and a part of what is spare. Its credit is the time
// that it was due and did not get. One job at a time holds the card, until it is half a turn in
// debt, and the others that have work are paused. The next resumes just before the last is paused.
//
// A thread in each shim reads its process's queue pointers, reports whether it has work, and pauses or resumes its own
// channels when told. A card with one active job and no cap needs no orders. Time slices never carry a share: a job
// that synchronises gives up the rest of its own slice, and then sits out its neighbour's.
//
// # Hard cases
//
//   - Short requests: a job that has just got work, and is not in debt, runs beside the holder for a moment, so that
//     nobody is paused for it.
//   - Short gaps: the policy learns how long each job's queues stand still in the middle of its work, and waits that
//     long before it calls the job idle.
//   - Long kernels, and cards that do not write their read pointer: a quiet process is told to ask the driver whether a
//     kernel of its was preempted. If so, the time is charged and the process is believed for longer. It can then keep
//     its turn for up to 100 ms after it has finished; with no read pointer, so can any job that queues that much work.
//   - Single kernels with gaps between them show only as launches. So now and then one quiet spell is timed, by pausing
//     the job for a moment until no kernel is preempted, and every spell is charged the average. A job of several
//     processes also keeps the patience that probes teach, and one whose shim answers no probe has only that.
//   - Switches idle the card, so the job whose burst causes one pays for it.
//   - Latency: a latency-critical job gets a long time slice and the holder a tiny one. Two running processes with
//     a tiny slice would do no work, so one gives it up before the next gets it. An idle latency-critical job keeps a
//     busy card governed, so that the slices are in place before a request comes. One that has spent its savings
//     takes turns like any other until it has saved half of them again.
//   - Several processes in a job get 4 ms slices during its turn, which halves their loss in switching.
//   - A job on several cards takes its turns on all together, so that ranks that wait for each other lose nothing.
//
// # Faults
//
//   - If the governor dies or hangs, its orders lapse. Everything resumes with CUDA's own slice, and each shim keeps to
//     its cap by the clock.
//   - A process that is killed, or calls exec, ends its turn. A forked child starts with no contexts and no orders.
//   - A process that is stopped, or starved of CPU, loses the card. If it was paused it stays so until it runs again.
//   - A context whose queues the shim cannot find counts as always busy: it keeps to its share and cap, and wastes its
//     turns when idle. A job that claims work that it does not have also wastes only its own turns.
//   - A channel group that names no engine, as Volta and Turing allow, takes turns even if it only copies.
//   - If the shim cannot start its thread, the new context fails as out of memory.
//
// The tests also run their cases with late reports, lost wake-ups and no read pointer.
package policy
