// Channels, and the commands that put work on them.
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client.h"

enum { CHANNELS = 8, WINDOW = 2 << 20, MILLISECOND = 1000000, GET = 0, PUT = 1 };

struct queues {
    uint32_t memory, first_channel;
    char *window;
};

static size_t control_page(size_t channel) {
    return 0x2000 + 0x3000 * channel;
}

static struct queues add_channels(uint32_t group) {
    struct queues queues = {.memory = new_handle()};
    _Alignas(8) uint32_t params[34] = {0}, map[14] = {cuda.client, cuda.gpu->subdevice, queues.memory, [6] = WINDOW};
    int fd = open_device(SIM_CONTROL);
    map[12] = fd;
    granted(rm_alloc(cuda.gpu->device, queues.memory, SYSTEM_MEMORY, params));
    granted(escape(MAP, map, sizeof map, 40));
    queues.window = mmap(NULL, WINDOW, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (queues.window == MAP_FAILED || close(fd) != 0)
        err(2, "mapping the queues");
    for (size_t i = 0; i < CHANNELS; i++) {
        uint32_t channel = new_handle();
        queues.first_channel = i ? queues.first_channel : channel;
        U32(params, 32) = queues.memory;
        U64(params, 64) = control_page(i);
        granted(rm_alloc(group, channel, CHANNEL, params));
    }
    uint64_t slice = 2048;
    control(group, SET_SLICE, &slice, sizeof slice);
    return queues;
}

// The last channel is the one used, to catch whoever looks only at the first.
static volatile uint32_t *pointers_of(struct queues queues) {
    return &U32(queues.window, control_page(CHANNELS - 1) + 0x88);
}

void open_queues(void) {
    cuda.gpu->pointers = pointers_of(add_channels(cuda.gpu->group));
}

// The card reads a kernel as it starts it, so the pointers show only the work behind that one.
static struct sim_work launch(uint32_t kernels) {
    cuda.gpu->pointers[PUT] += kernels;
    cuda.gpu->pointers[GET] = cuda.gpu->pointers[PUT] - kernels + 1;
    return sim_set_work(cuda.gpu->instance, true);
}

static void finish(void) {
    sim_set_work(cuda.gpu->instance, false);
    cuda.gpu->pointers[GET] = cuda.gpu->pointers[PUT];
}

static void busy(char **arguments) {
    const uint64_t period = 20ULL * MILLISECOND;
    uint64_t work = period * parse_size(arguments[0]) / 100, length = (uint64_t)(strtod(arguments[1], NULL) * 1e9);
    bool ok = start_context();
    for (uint64_t start = now(); ok && (length == 0 || now() - start < length);) {
        for (uint64_t ran = work ? launch(2).ran : 0, end = ran + work; ran < end;) {
            usleep((end - ran) / 1000 + 1000);
            ran = sim_set_work(cuda.gpu->instance, true).ran;
        }
        if (work < period) {
            finish();
            usleep((period - work) / 1000);
        }
    }
    if (ok)
        finish();
    answer(ok);
}

// work queued|long|none leaves endless work on the card, or one endless kernel, and returns at once.
static void work(char **arguments) {
    bool ok = start_context();
    if (ok && strcmp(arguments[0], "none") == 0)
        finish();
    else if (ok)
        launch(strcmp(arguments[0], "long") == 0 ? 1 : 2);
    answer(ok);
}

// kernels LENGTH GAP SECONDS launches single kernels with gaps between them, both in milliseconds.
static void kernels(char **arguments) {
    uint64_t length = parse_size(arguments[0]) * MILLISECOND, gap = parse_size(arguments[1]) * MILLISECOND;
    uint64_t until = now() + (uint64_t)(strtod(arguments[2], NULL) * 1e9);
    bool ok = start_context();
    while (ok && now() < until) {
        for (uint64_t ran = launch(1).ran, end = ran + length; ran < end;) {
            usleep((end - ran) / 1000);
            ran = sim_set_work(cuda.gpu->instance, true).ran;
        }
        finish();
        usleep(gap / 1000);
    }
    answer(ok);
}

static void compute(NO_ARGUMENTS) {
    start_cuda();
    struct sim_work state = sim_set_work(cuda.gpu->instance, -1);
    printf("ran=%" PRIu64 " slice=%" PRIu64 " paused=%u clashes=%u\n", state.ran, state.slice, state.paused,
           state.tiny_clashes);
}

// Cards before Ampere accept a group with no engine, and put it on the one that runs kernels.
static void omit_engine(NO_ARGUMENTS) {
    cuda.omits_engine = true;
    answer(true);
}

static void stats_need_group(NO_ARGUMENTS) {
    sim_stats_need_group();
    answer(true);
}

static void calls(NO_ARGUMENTS) {
    puts(sim_calls());
}

// poke ADDRESS VALUE stores 32 bits.
static void poke(char **arguments) {
    *(volatile uint32_t *)parse_size(arguments[0]) = parse_size(arguments[1]);
    answer(true);
}

static void destroy(uint32_t group, struct queues queues, uint64_t way) {
    uint32_t unmap[8] = {cuda.client, cuda.gpu->subdevice, queues.memory};
    if (way == 0) // As libcuda does.
        for (uint32_t i = 0; i < CHANNELS; i++)
            rm_free(queues.first_channel + i);
    else if (way == 1)
        rm_free(queues.memory);
    else if (way == 2)
        granted(escape(UNMAP, unmap, sizeof unmap, 24));
    else if (way == 3 &&
             mmap(queues.window, WINDOW, PROT_NONE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        err(2, "mapping over the queues");
    else if (way == 4)
        munmap(queues.window, WINDOW);
    usleep(500);
    rm_free(group);
    rm_free(queues.memory);
    if (way != 4)
        munmap(queues.window, WINDOW);
}

// short-contexts ROUNDS makes contexts that have work, and destroys them in every order.
static void short_contexts(char **arguments) {
    start_cuda();
    for (uint64_t round = parse_size(arguments[0]); round > 0; round--) {
        uint32_t group = new_handle(), params[5] = {[3] = 1};
        if (!granted(rm_alloc(cuda.gpu->device, group, GROUP, params)))
            errx(2, "no room for a context");
        struct queues queues = add_channels(group);
        pointers_of(queues)[PUT]++;
        usleep(500);
        destroy(group, queues, round % 5);
    }
    answer(true);
}

const struct command compute_commands[] = {
    {"busy", 2, busy},
    {"kernels", 3, kernels},
    {"work", 1, work},
    {"compute", 0, compute},
    {"calls", 0, calls},
    {"omit-engine", 0, omit_engine},
    {"stats-need-group", 0, stats_need_group},
    {"poke", 2, poke},
    {"short-contexts", 1, short_contexts},
    {0},
};
