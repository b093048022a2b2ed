// A card's time is split evenly among the processes that have work and are not paused. It is booked
// whenever that set changes, so the figures do not depend on when anyone gets the CPU.
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "driver.h"

enum { LONGEST_TINY_SLICE = 100, SLICE_NANOSECONDS = 2048000 };

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare.
#define FOR_EACH_USER(it, on)                                                                                          \
    for (struct sim_user *it = books->users; it < books->users + books->header.user_count; it++)                       \
        if (it->card == (on))
// NOLINTEND(bugprone-macro-parentheses)

static char calls[4096];

// A full log keeps its start.
static void log_call(const char *name, uint64_t value) {
    size_t length = strlen(calls);
    snprintf(calls + length, sizeof calls - length, "%s%s=%llu", length ? " " : "", name, (unsigned long long)value);
}

const char *sim_calls(void) {
    static char taken[sizeof calls];
    lock_books();
    memcpy(taken, calls, sizeof calls);
    calls[0] = 0;
    unlock_books();
    return taken;
}

static void book(struct sim_user *user, uint64_t from, uint64_t to, uint64_t sharers) {
    user->ran += (to - from) / sharers;
    user->shared += sharers > 1 ? to - from : 0;
    while (from < to) {
        uint64_t number = from / SIM_TICK_NANOSECONDS, end = (number + 1) * SIM_TICK_NANOSECONDS;
        struct sim_tick *tick = &user->ticks[number % SIM_TICKS];
        if (tick->number != number)
            *tick = (struct sim_tick){.number = number};
        tick->busy_nanoseconds += ((end < to ? end : to) - from) / sharers;
        from = end;
    }
}

// settle returns the calling process's record on the card.
static struct sim_user *settle(uint32_t card) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    uint64_t now = time.tv_sec * 1000000000ULL + time.tv_nsec, *settled = &books->header.cards[card].settled;
    uint64_t sharers = 0;
    FOR_EACH_USER(user, card) {
        user->has_work = user->has_work && is_alive(user);
        sharers += user->has_work && !user->paused;
    }
    FOR_EACH_USER(user, card) {
        if (sharers && now > *settled && user->has_work && !user->paused)
            book(user, *settled, now, sharers);
    }
    *settled = now;
    return &books->users[user_on(card) - 1];
}

static void count_clashes(uint32_t card) {
    int holders = 0;
    FOR_EACH_USER(user, card) {
        holders += user->slice && user->slice <= LONGEST_TINY_SLICE && !user->paused && is_alive(user);
    }
    books->header.cards[card].tiny_clashes += holders > 1;
}

struct sim_work sim_set_work(uint32_t instance, int has_work) {
    uint32_t card = instance_of(instance);
    lock_books();
    struct sim_user *user = settle(card);
    if (has_work >= 0)
        user->has_work = has_work;
    struct sim_work work = {user->ran, user->slice, user->paused, books->header.cards[card].tiny_clashes};
    unlock_books();
    return work;
}

// Only a group on the engine that runs kernels takes memory here.
static struct sim_object *compute_channel(const struct sim_object *subdevice, uint32_t client, uint32_t handle) {
    struct sim_object *channel = find_object(client, handle);
    const struct sim_object *group = channel ? find_object(client, channel->parent) : NULL;
    bool valid = subdevice->class_id == SUBDEVICE && client == subdevice->client && group && group->bytes &&
                 channel->class_id == CHANNEL && group->parent == subdevice->parent;
    return valid ? channel : NULL;
}

static uint32_t bad_call(uint32_t command) {
    log_call("invalid", command);
    return INVALID_ARGUMENT;
}

// A channel's `start` says that it is disabled. A process is paused once all of its channels are.
uint32_t disable_channels(const struct sim_object *subdevice, void *params) {
    uint32_t disable = U32(params, 0) & 0xff, count = U32(params, 4);
    // The flags would leave running work on, or drop queued work.
    if (count == 0 || count > 64 || U16(params, 8) != 0 || POINTER(params, 16))
        return bad_call(DISABLE_CHANNELS);
    for (size_t i = 0; i < count; i++) {
        struct sim_object *channel = compute_channel(subdevice, U32(params, 24 + 4 * i), U32(params, 280 + 4 * i));
        if (!channel)
            return bad_call(DISABLE_CHANNELS);
        channel->start = disable;
    }
    bool paused = true;
    FOR_EACH_OBJECT(object) {
        if (object->class_id == CHANNEL && compute_channel(subdevice, object->client, object->handle))
            paused &= object->start != 0;
    }
    struct sim_user *user = settle(subdevice->card);
    user->evictions += paused && !user->paused && user->has_work;
    user->paused = paused;
    count_clashes(subdevice->card);
    log_call(disable ? "pause" : "resume", count);
    return OK;
}

uint32_t set_slice(const struct sim_object *group, void *params) {
    if (group->class_id != GROUP)
        return bad_call(SET_SLICE);
    settle(group->card)->slice = U64(params, 0);
    count_clashes(group->card);
    log_call("slice", U64(params, 0));
    return OK;
}

static bool stats_need_group;

void sim_stats_need_group(void) {
    stats_need_group = true;
}

uint32_t switch_stats(const struct sim_object *subdevice, void *params) {
    const struct sim_object *named = find_object(subdevice->client, U32(params, 0));
    bool is_group = named && named->class_id == GROUP && named->bytes && named->parent == subdevice->parent;
    if (!(is_group || compute_channel(subdevice, subdevice->client, U32(params, 0))) || U32(params, 4) != 0)
        return bad_call(SWITCH_STATS);
    if (is_group != stats_need_group) {
        log_call("refused", SWITCH_STATS);
        return INVALID_ARGUMENT;
    }
    const struct sim_user *user = settle(subdevice->card);
    U32(params, 8) = U32(params, 12) = U32(params, 24) = user->evictions + user->shared / (2ULL * SLICE_NANOSECONDS);
    log_call("probe", U32(params, 24));
    return OK;
}
