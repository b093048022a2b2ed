// The two files that the agent shares with a container's processes. The shim includes this
// header and Go reads it through cgo, so it is the only definition of either format.
#ifndef GPUSHARE_LAYOUT_H
#define GPUSHARE_LAYOUT_H

#include <stdint.h>

#define CONTAINER_DIR "/.gpushare"
#define FENCE_VARIABLE "GPUSHARE_FENCE" // Read only where CONTAINER_DIR does not exist.
#define GRANT_FILE "grant"
#define LEDGER_FILE "ledger"

enum {
    GRANT_MAGIC = 0x544e5247,  // "GRNT"
    LEDGER_MAGIC = 0x5247444c, // "LDGR"
    LAYOUT_VERSION = 1,
    MAX_CARDS = 16,
    MAX_SLOTS = 256,
    MAX_HOLDS = 8192,
    UUID_SIZE = 48,
};

struct file_header {
    uint32_t magic;
    uint32_t version;
};

struct card_grant {
    char uuid[UUID_SIZE]; // As the driver prints it, padded with NULs.
    uint64_t memory;      // Bytes.
    uint64_t share;       // Percent.
};

enum {
    LEASE_US = 250000,           // Orders lapse this long after their sequence last changed.
    TINY_SLICE_US = 2,           // A request waits out the trainer's slice. The driver rounds down, so 1 might be none.
    REVEALED_PATIENCE_US = 5000, // Added to a running process's patience when a probe finds a kernel.
    // A process with no orders looks seldom. It keeps to its cap by pausing for a part of each
    // period, until it has had no work for CAP_LINGER_US.
    SLOW_LOOK_US = 70000, // As seldom as still gives a newcomer its turn within 100 ms.
    SLOW_PATIENCE_US = 200000,
    REMINDER_US = 1000000, // While it is busy it also rings this often, in case a ring was lost.
    CAP_PERIOD_US = 80000,
    CAP_LINGER_US = 2000000,
};

// What the governor tells a container about one card. All zeroes is no order.
struct order {
    uint32_t look_us;     // How often to look at the queues.
    uint32_t patience_us; // How long a process is still busy after its queues last moved.
    uint32_t paused;
    uint32_t slice_us;     // The time slice, or 0 for CUDA's own.
    uint32_t tiny_process; // The one process that takes TINY_SLICE_US instead, or 0.
    uint32_t probe;        // On a change, ask the driver whether a kernel was preempted.
};

struct orders {
    uint32_t sequence; // Odd during a write. Also a futex, woken when an order cannot wait.
    struct order cards[MAX_CARDS];
};

// The agent writes the grant; the container can only read it. Every per-card array in either
// file is in the order of `cards`.
struct grant {
    struct file_header header;
    uint32_t nonce; // Keeps this container's locks on a device node apart from its neighbours'.
    uint32_t card_count;
    uint32_t compute_limit; // Percent, or 0 for none.
    uint32_t latency_critical;
    struct card_grant cards[MAX_CARDS];
    struct orders orders;
};

struct charge {
    uint64_t device;  // Video memory, and the allowance for contexts.
    uint64_t managed; // Managed memory that may move to the card.
};

enum { REPORT_BUSY = 1, REPORT_PAUSED = 2, REPORT_TINY = 4 };
// The flags' next three bits answer the latest probe, with 1 + probe % ANSWERS. They may be 0: no answer.
enum { ANSWER_SHIFT = 3, ANSWER_MASK = 7 << ANSWER_SHIFT, ANSWERS = 4 };

struct card_report {
    uint8_t contexts;
    uint8_t flags;
    uint8_t bursts;   // Times that it became busy, or launched after a probe, so that a late reader misses none.
    uint8_t revealed; // Those of them in which a probe found a kernel running behind still queues.
};

// What one process tells the governor. After a change to `cards` it opens the grant, which
// inotify shows: that is the governor's doorbell. Closing the ledger instead would drop its locks.
struct report {
    uint32_t process; // The slot's index plus 1.
    uint32_t looks;   // Stands still while the process is stopped.
    struct card_report cards[MAX_CARDS];
};

// What one process holds alone. Slot i counts only while byte i of the ledger is locked.
struct slot {
    struct charge charges[MAX_CARDS];
    struct report report;
};

// One claim on memory that can outlive the process that allocated it.
struct hold {
    uint64_t name; // What another process will ask for it by.
    uint64_t bytes;
    uint16_t card;
    uint16_t memory; // Equal in all holds on the same pages.
    uint32_t holder; // 0 if unused, a slot's index plus 1, or HELD_BY_FILE.
};

enum { HELD_BY_FILE = MAX_SLOTS + 1 };

struct ledger_summary {
    struct file_header header;
    uint32_t slot_count; // High-water marks, which keep scans short.
    uint32_t hold_count;
    uint64_t reservations;      // Orders concurrent reservations.
    uint64_t denied[MAX_CARDS]; // Allocations refused.
    uint64_t shared[MAX_CARDS]; // Derived from the holds, counting each memory once.
};

// The container's processes write the ledger; the agent reads it and trusts none of it.
struct ledger {
    struct ledger_summary summary;
    struct slot slots[MAX_SLOTS];
    struct hold holds[MAX_HOLDS];
};

#endif
