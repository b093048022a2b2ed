// What the shim knows of a process's queues of GPU work. channels.c learns it from the driver
// calls that go by, and the thread in turns.c acts on it.
#ifndef GPUSHARE_TURNS_H
#define GPUSHARE_TURNS_H

#include "shim.h"

enum { MAX_CONTEXTS = 256, MAX_WINDOWS = MAX_CONTEXTS + 64, DEFAULT_SLICE_US = 2048 };

// GPU memory that the process has mapped, or is about to. Some windows hold queue pointers.
struct window {
    uint32_t client, memory;
    uint64_t offset, length; // The length is 0 if the record is unused.
    uintptr_t address;       // 0 until `fd` has been mapped.
    int fd;
    bool has_channels;
};

struct channel {
    uint32_t handle;
    const volatile uint64_t *pointers; // How far the card has read, then how far CUDA has written.
    uint64_t last;
    bool card_reads; // The card has been seen to move its pointer. Some never do.
};

// A CUDA context's channel group on the engine that runs kernels. Copies are never paused.
struct context {
    int fd, card;
    uint32_t client, device, subdevice, group;
    uint64_t own_slice, slice;
    uint32_t preemptions;
    bool used;  // It has had work, so CUDA has finished setting it up.
    bool blind; // The pointers of a channel were not found, so it always counts as busy.
    bool paused, probes_group;
    uint32_t channel_count;
    struct channel channels[MAX_CHANNELS];
};

// A forked child starts with all of it zeroed, and with no thread.
struct queues {
    // The thread holds it while it reads pointers or calls the driver, so a context or a window is
    // forgotten under it before it is destroyed. Whoever needs both takes the process's lock first.
    pthread_mutex_t lock;
    bool has_thread;
    size_t context_count, window_count, next_window;
    struct window windows[MAX_WINDOWS];
    struct context contexts[MAX_CONTEXTS];
};

extern struct queues *queues;

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define FOR_EACH_CONTEXT(it)                                                                                           \
    for (struct context *it = queues->contexts; it < queues->contexts + queues->context_count; it++)
#define FOR_EACH_CHANNEL(it, of)                                                                                       \
    for (struct channel *it = (of)->channels; it < (of)->channels + (of)->channel_count; it++)
// NOLINTEND(bugprone-macro-parentheses)

bool start_thread(void);

#endif
