#include "exchange/endpoint.h"

#include "byte_pattern.h"
#include "comm/comm.h"
#include "comm/job.h"
#include "place/host_memory.h"

#include <errno.h>
#include <sys/mman.h>

enum { SLICE_BYTES = 4096 };

static status check_room(const char *where, uint64_t each, int ranks, uint64_t free_bytes,
                         struct error *err)
{
    const double wanted = (double)each * ranks;
    if (wanted <= (double)free_bytes)
        return STATUS_OK;
    return fail(
        err, STATUS_FAILED,
        "the buffers don't fit %s: %s wanted for %s, %s free. Use a smaller --size or --sweep",
        where, format_bytes(wanted).text, format_count(ranks, "rank").text,
        format_bytes((double)free_bytes).text);
}

static status check_memories(const struct endpoint *endpoint, uint64_t staging_bytes,
                             struct error *err)
{
    const struct seat *seat = endpoint->seat;
    if (endpoint->on_device) {
        uint64_t free_bytes = 0;
        status outcome = seat_free_bytes(seat, &free_bytes, err);
        if (!outcome)
            outcome = check_room(phrase("on device %s", describe_device(&seat->info).text).text,
                                 endpoint->bytes, seat->memory_ranks, free_bytes, err);
        if (outcome)
            return outcome;
    }
    return check_room("in host memory", staging_bytes + (endpoint->on_device ? 0 : endpoint->bytes),
                      comm_size(COMM_NODE), host_free_bytes(""), err);
}

static status allocate(struct endpoint *endpoint, struct error *err)
{
    const struct seat *seat = endpoint->seat;
    void *memory = NULL;
    const char *fault = NULL;
    if (endpoint->on_device)
        fault = seat->backend->allocate(seat->device, MEMORY_DEVICE, endpoint->bytes, &memory);
    else if ((memory = mmap(NULL, endpoint->bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) == MAP_FAILED)
        fault = strerror(errno);
    if (fault)
        return fail(err, STATUS_FAILED, "cannot allocate %s for device %s: %s",
                    format_bytes((double)endpoint->bytes).text, describe_device(&seat->info).text,
                    fault);
    endpoint->memory = memory;
    return STATUS_OK;
}

status endpoint_allocate(struct endpoint *endpoint, uint64_t staging_bytes, struct error *err)
{
    const status outcome = job_agree(check_memories(endpoint, staging_bytes, err), err);
    return outcome ? outcome : job_agree(allocate(endpoint, err), err);
}

void endpoint_release(struct endpoint *endpoint)
{
    const struct seat *seat = endpoint->seat;
    if (endpoint->memory && endpoint->on_device)
        seat->backend->release(seat->device, MEMORY_DEVICE, endpoint->memory, endpoint->bytes);
    else if (endpoint->memory)
        munmap(endpoint->memory, endpoint->bytes);
    endpoint->memory = NULL;
}

bool endpoint_note(struct endpoint *endpoint, backend_fault fault)
{
    if (fault && !endpoint->fault[0])
        TEXT_SET(endpoint->fault, "%s", fault);
    return !endpoint->fault[0];
}

status endpoint_status(const struct endpoint *endpoint, struct error *err)
{
    if (!endpoint->fault[0])
        return STATUS_OK;
    return fail(err, STATUS_FAILED, "the exchange stopped on device %s: %s",
                describe_device(&endpoint->seat->info).text, endpoint->fault);
}

void endpoint_fill(struct endpoint *endpoint, struct patterned_range range)
{
    const struct seat *seat = endpoint->seat;
    if (!endpoint->on_device)
        byte_pattern_fill(range);
    else if (!endpoint->fault[0])
        endpoint_note(endpoint, seat->backend->transfer->fill(seat->device, &range));
}

/* The host looks at the end itself, so that a broken device can't vouch for itself. */
static struct wrong_byte check_end(struct endpoint *endpoint, struct patterned_range range)
{
    const struct seat *seat = endpoint->seat;
    char slice[SLICE_BYTES];
    const uint64_t bytes = range.bytes < sizeof slice ? range.bytes : sizeof slice;
    const uint64_t first = range.bytes - bytes;
    if (!endpoint_note(endpoint, seat->backend->copy(seat->device, slice,
                                                     (char *)range.memory + first, bytes)))
        return (struct wrong_byte){0};
    return byte_pattern_check(
        (struct patterned_range){slice, bytes, range.seed, range.offset + first});
}

struct wrong_byte endpoint_check(struct endpoint *endpoint, struct patterned_range range)
{
    const struct seat *seat = endpoint->seat;
    if (!endpoint->on_device)
        return byte_pattern_check(range);
    struct wrong_byte wrong = {0};
    if (endpoint->fault[0] ||
        !endpoint_note(endpoint, seat->backend->transfer->check(seat->device, &range, &wrong)))
        return (struct wrong_byte){0};
    return wrong.found ? wrong : check_end(endpoint, range);
}

void endpoint_copy(struct endpoint *endpoint, uint64_t to, uint64_t from, uint64_t bytes)
{
    const struct seat *seat = endpoint->seat;
    char *memory = endpoint->memory;
    if (!endpoint->on_device)
        memcpy(memory + to, memory + from, bytes);
    else if (!endpoint->fault[0])
        endpoint_note(endpoint,
                      seat->backend->copy(seat->device, memory + to, memory + from, bytes));
}
