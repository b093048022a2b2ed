// Package isolation fences a container's use of GPUs.
//
// A fence is two files. The grant holds the limits and is read-only to the container. The ledger
// is where the shim, preloaded into each of the container's processes, keeps their common books.
// layout.h defines both, for C and for Go.
//
// A container finds both files in /.gpushare; on the host only root can enter their directory. If either is missing,
// cut short or of another version, the shim allows no GPU memory and says so once on standard error. GPUSHARE_FENCE,
// which `gpushare run` sets, is ignored wherever /.gpushare exists, so no variable can raise a limit.
//
// # How memory is charged
//
// Memory is reserved before the driver is asked, and a refusal is the driver's own "no memory" status.
//
//   - Video memory, from any allocator, is charged in whole pages, until its last handle and GPU mapping are gone.
//   - Memory shared by CUDA IPC, or exported to a descriptor, is charged once for the container, until its last
//     process and its last descriptor let go.
//   - Managed memory is charged in full, resident or not, on each card where the process has made a context, until it
//     is unmapped.
//   - A context's buffers, which no call shows, are charged as 8 MiB, until the context ends.
//
// Each process has a slot in the ledger, which counts while the process holds a kernel lock, and totals are derived
// from the live slots. So kill -9 leaves nothing to repair, and containers share no lock. A charge ends when the process
// dies or calls exec, or later if a forked child still has the driver open, since the memory lasts that long too.
//
// Cards are matched by UUID, whatever CUDA_VISIBLE_DEVICES says. CUDA and NVML see the limit as a card's total, and the
// limit less the container's own use as free. A card that was not granted looks full.
package isolation
