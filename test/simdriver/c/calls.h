// The driver's calls as numbers and byte offsets. The shim describes them as structures, and
// shares nothing with this file, so that a mistake in one shows against the other.
#ifndef SIMDRIVER_CALLS_H
#define SIMDRIVER_CALLS_H

#include <stdint.h>

#define FIELD(type, base, offset) (*(type *)((char *)(base) + (offset)))
#define U16(base, offset) FIELD(uint16_t, base, offset)
#define U32(base, offset) FIELD(uint32_t, base, offset)
#define U64(base, offset) FIELD(uint64_t, base, offset)
#define POINTER(base, offset) FIELD(void *, base, offset)

#define MIB (1ULL << 20)

enum { FREE = 0x29, CONTROL = 0x2a, ALLOC = 0x2b, DUP = 0x34, SHARE = 0x35, HEAP = 0x4a, VERSION = 0xd2, XFER = 0xd3 };
enum { MAP = 0x4e, UNMAP = 0x4f };
enum { UVM_MAP = 33, UVM_FREE = 34, UVM_UNMAP = 66, UVM_CREATE_RANGE = 73, UVM_INITIALIZE = 0x30000001 };
enum { VIDEO_MEMORY = 0x40, CLIENT = 0x41, DEVICE = 0x80, SUBDEVICE = 0x2080, GROUP = 0xa06c };
enum { SYSTEM_MEMORY = 0x3e, CHANNEL = 0xc86f };

#define SET_SLICE 0xa06c0103U

enum {
    ATTACHED_IDS = 0x201,
    ID_INFO = 0x205,
    UUID_FROM_ID = 0x275,
    EXPORT_ONE = 0x3d05,
    IMPORT_ONE = 0x3d06,
    EXPORT_MANY = 0x3d0b,
    IMPORT_MANY = 0x3d0c,
    DISABLE_CHANNELS = 0x2080110b,
    SWITCH_STATS = 0x20801215,
    SIZES_BY_POINTER = 0x20801301,
    SIZES = 0x20801303,
};

enum {
    OK = 0,
    HANDLE_IN_USE = 0x19,
    INVALID_ARGUMENT = 0x1f,
    INVALID_CLIENT = 0x23,
    NO_MEMORY = 0x51,
    NOT_FOUND = 0x57
};

// Where UVM_MAP's count of GPUs is. The control file, client, handle and status follow it.
static inline int uvm_map_tail(int driver_version) {
    return driver_version < 550 ? 1176 : 9240;
}

static inline int uvm_free_status(int driver_version) {
    return driver_version < 590 ? 16 : 8;
}

// What the library offers besides system calls.
const char *sim_root(void);

// A process's work on one device.
struct sim_work {
    uint64_t ran, slice; // Nanoseconds of work done; microseconds.
    uint32_t paused, tiny_clashes;
};

struct sim_work sim_set_work(uint32_t instance, int has_work); // Leaves it as it is if negative.
const char *sim_calls(void);     // The scheduling calls that the process has made since it last asked.
void sim_stats_need_group(void); // As NVIDIA's header has it. Otherwise they need a channel.

#endif
