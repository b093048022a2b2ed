// The thread that reports whether the process has work, and pauses and resumes it when told.
// test/gpumodel/shim.go follows it step for step.
#include <dlfcn.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "turns.h"

// Times are in microseconds.
struct card_state {
    struct order order;
    struct card_report report;
    int64_t quiet; // How long it has run since its pointers last moved.
    int64_t last_work;
    uint32_t probe;
    bool still; // Its pointers have not moved since the last probe.
};

struct thread {
    int64_t now, looked, renewed, rang;
    uint32_t sequence;
    struct card_state cards[MAX_CARDS];
};

#define FOR_EACH_CONTEXT_ON(it, index)                                                                                 \
    FOR_EACH_CONTEXT(it)                                                                                               \
        if ((it)->card == (index) && (it)->used && (it)->channel_count)

static uint32_t slot_number(void) {
    return self->slot - ledger->slots + 1;
}

static int64_t microseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

// The lease is timed from when a change is seen, so the agent's clock does not matter.
static void read_orders(struct thread *thread) {
    uint32_t sequence = LOAD(grant->orders.sequence);
    struct order orders[MAX_CARDS];
    memcpy(orders, grant->orders.cards, sizeof orders);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    bool whole = sequence % 2 == 0 && sequence == LOAD(grant->orders.sequence);
    if (whole && sequence != thread->sequence) {
        thread->renewed = thread->now;
        for (int card = 0; card < MAX_CARDS; card++)
            thread->cards[card].order = orders[card];
    }
    // Half-written orders may be taking the tiny slice away.
    for (int card = 0; !whole && card < MAX_CARDS; card++)
        if (LOAD(grant->orders.cards[card].tiny_process) != thread->cards[card].order.tiny_process)
            thread->cards[card].order.tiny_process = 0;
    thread->sequence = sequence;
}

static bool has_orders(const struct thread *thread, const struct card_state *state) {
    return state->order.look_us && thread->now - thread->renewed < LEASE_US;
}

// With no orders, a container's processes keep to their cap together, by the clock. A probe in each
// pause finds the work that their pointers do not show.
static struct order order_in_force(const struct thread *thread, const struct card_state *state) {
    if (has_orders(thread, state))
        return state->order;
    struct order order = {.look_us = SLOW_LOOK_US, .patience_us = SLOW_PATIENCE_US, .probe = state->order.probe};
    uint32_t limit = LOAD(grant->compute_limit);
    if (limit > 0 && limit < 100 && thread->now - state->last_work < CAP_LINGER_US) {
        uint32_t phase = thread->now % CAP_PERIOD_US, open = CAP_PERIOD_US / 100 * limit;
        order.paused = phase >= open;
        order.probe = order.paused ? order.probe + thread->now / CAP_PERIOD_US + 1 : state->probe;
        uint32_t left = (order.paused ? CAP_PERIOD_US : open) - phase;
        order.look_us = left < SLOW_LOOK_US ? left : SLOW_LOOK_US;
    }
    return order;
}

static void found_work(const struct thread *thread, struct card_state *state) {
    state->report.bursts += !(state->report.flags & REPORT_BUSY);
    state->report.flags |= REPORT_BUSY;
    state->last_work = thread->now;
}

// One load gets both pointers: each read of the card's memory takes over a microsecond.
static bool has_work(struct channel *channel, struct card_state *state) {
    if (!channel->pointers)
        return false;
    uint64_t pointers = *channel->pointers;
    uint32_t get = pointers, put = pointers >> 32, last_put = channel->last >> 32;
    if (put != last_put && state->still && (state->report.flags & REPORT_BUSY))
        state->report.bursts++; // A probe's find must not hide the next launch.
    if (pointers != channel->last) {
        state->quiet = 0;
        state->still = false;
    }
    channel->last = pointers;
    channel->card_reads |= get != 0;
    return put != last_put || (channel->card_reads && get != put);
}

static void look(struct thread *thread, int card) {
    struct card_state *state = &thread->cards[card];
    bool work = false, paused = state->report.flags & REPORT_PAUSED;
    unsigned contexts = 0;
    state->quiet += paused ? 0 : thread->now - thread->looked;
    FOR_EACH_CONTEXT(context) {
        if (context->card != card)
            continue;
        bool busy = context->blind;
        FOR_EACH_CHANNEL(channel, context)
            busy |= has_work(channel, state);
        context->used |= busy;
        work |= busy;
        contexts++;
    }
    state->report.contexts = contexts < UINT8_MAX ? contexts : UINT8_MAX;
    if (work)
        found_work(thread, state);
    else if (!contexts || (!paused && state->quiet >= order_in_force(thread, state).patience_us))
        state->report.flags &= ~REPORT_BUSY;
}

static bool set_paused(struct context *context, bool paused) {
    struct disable_channels params = {.disable = paused, .count = context->channel_count};
    for (uint32_t i = 0; i < params.count; i++) {
        params.clients[i] = context->client;
        params.channels[i] = context->channels[i].handle;
    }
    if (!rm_control(context->fd, context->client, context->subdevice, CONTROL_DISABLE_CHANNELS, &params, sizeof params))
        return false;
    context->paused = paused;
    return true;
}

static bool set_slice(struct context *context, uint64_t slice) {
    if (!rm_control(context->fd, context->client, context->group, CONTROL_SET_SLICE, &slice, sizeof slice))
        return false;
    context->slice = slice;
    return true;
}

static void probe(struct thread *thread, int card) {
    struct card_state *state = &thread->cards[card];
    bool preempted = false;
    FOR_EACH_CONTEXT_ON(context, card) {
        // The field is named for a channel, but NVIDIA's header asks for its group. Use what the driver takes.
        struct switch_stats stats = {.channel = context->probes_group ? context->group : context->channels[0].handle};
        if (!rm_control(context->fd, context->client, context->subdevice, CONTROL_SWITCH_STATS, &stats, sizeof stats)) {
            context->probes_group = !context->probes_group;
            continue;
        }
        preempted |= stats.between_blocks + stats.mid_block != context->preemptions;
        context->preemptions = stats.between_blocks + stats.mid_block;
    }
    if (preempted && state->still) {
        state->report.revealed += !(state->report.flags & REPORT_BUSY);
        found_work(thread, state);
        state->quiet = state->report.flags & REPORT_PAUSED ? 0 : -REVEALED_PATIENCE_US;
    }
    state->still = true;
}

// obey takes one step towards the order, and tells whether it did. A call that fails is tried again
// at the next look. A slice is set before resuming, so a paused context may keep a tiny one.
static bool obey(struct thread *thread, int card, struct order order) {
    struct card_state *state = &thread->cards[card];
    bool tiny = !order.paused && order.tiny_process == slot_number() && state->report.contexts == 1;
    bool claimed = state->report.flags & REPORT_TINY, paused = false;
    state->report.flags &= REPORT_BUSY;
    FOR_EACH_CONTEXT_ON(context, card) {
        paused |= context->paused;
        state->report.flags |= context->slice == TINY_SLICE_US && !context->paused ? REPORT_TINY : 0;
    }
    state->report.flags |= (paused ? REPORT_PAUSED : 0) | (tiny ? REPORT_TINY : 0);
    if (tiny && !claimed)
        return true; // The governor must be able to see the claim before the order is read again.

    FOR_EACH_CONTEXT_ON(context, card) {
        uint64_t slice = tiny ? TINY_SLICE_US : order.slice_us ? order.slice_us : context->own_slice;
        if (!order.paused && slice != context->slice && set_slice(context, slice))
            return true;
        if (order.paused != context->paused && set_paused(context, order.paused)) {
            state->report.flags |= REPORT_PAUSED; // The next look must not count the call as running time.
            return true;
        }
    }
    if (order.probe == state->probe)
        return false;
    state->probe = order.probe;
    probe(thread, card);
    return true;
}

static void publish(struct thread *thread) {
    struct report *report = &self->slot->report;
    bool ring = false, busy = false;
    for (uint32_t card = 0; card < grant->card_count; card++) {
        struct card_state *state = &thread->cards[card];
        state->report.flags &= ~ANSWER_MASK;
        if (state->report.contexts)
            state->report.flags |= (1 + state->probe % ANSWERS) << ANSWER_SHIFT;
        if (state->report.flags & REPORT_BUSY) {
            busy = true;
            ring |= !has_orders(thread, state) && thread->now - thread->rang >= REMINDER_US;
        }
        if (memcmp(&report->cards[card], &state->report, sizeof state->report) != 0) {
            __atomic_store(&report->cards[card], &state->report, __ATOMIC_SEQ_CST);
            ring = true;
        }
    }
    if (!busy && !ring)
        return; // An idle process leaves the page clean, and so the disk alone.
    STORE(report->process, slot_number());
    ADD(report->looks, 1);
    if (ring) {
        syscall(SYS_close, open_grant());
        thread->rang = thread->now;
    }
}

// serve returns how long to sleep.
static uint32_t serve(struct thread *thread) {
    uint32_t sleep = SLOW_LOOK_US;
    thread->now = microseconds();
    read_orders(thread);
    for (int card = 0; card < (int)grant->card_count; card++)
        look(thread, card);
    publish(thread); // What it saw must not wait for a driver call.
    for (int card = 0; card < (int)grant->card_count; card++) {
        struct order order = order_in_force(thread, &thread->cards[card]);
        sleep = obey(thread, card, order) ? 0 : order.look_us < sleep ? order.look_us : sleep;
    }
    thread->looked = thread->now;
    publish(thread);
    return sleep;
}

static void *run(void *unused) {
    // Orders that are there already may be a dead agent's. A live one renews them.
    struct thread thread = {.sequence = LOAD(grant->orders.sequence)};
    for (int card = 0; card < MAX_CARDS; card++)
        thread.cards[card].last_work = -CAP_LINGER_US;
    syscall(SYS_prctl, PR_SET_NAME, "gpushare", 0L, 0L, 0L);
    for (;;) {
        pthread_mutex_lock(&queues->lock);
        uint32_t sleep = serve(&thread);
        pthread_mutex_unlock(&queues->lock);
        if (sleep)
            syscall(SYS_futex, &grant->orders.sequence, FUTEX_WAIT, thread.sequence,
                    &(struct timespec){0, sleep * 1000L}, NULL, 0);
    }
    return unused;
}

// Before glibc 2.34 threads are in a library of their own, which libcuda has loaded by now.
#pragma weak pthread_create
#pragma weak dlsym

// The thread takes no signals: they are the program's.
bool start_thread(void) {
    int (*create)(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *) = pthread_create;
    void *library = !create && dlsym ? dlopen("libpthread.so.0", RTLD_NOW) : NULL;
    if (library)
        create = dlsym(library, "pthread_create");
    sigset_t all, before;
    pthread_t thread;
    if (!create || sigfillset(&all) != 0 || sigprocmask(SIG_SETMASK, &all, &before) != 0)
        return false;
    bool started = create(&thread, NULL, run, NULL) == 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return started;
}
