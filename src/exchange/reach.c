#include "exchange/reach.h"

#include "comm/comm.h"
#include "util/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

static const char SHARED_MEMORY_DIRECTORY[] = "/dev/shm";

/* A record from each rank of the node. The caller frees them. */
static void *from_node(const void *own, size_t bytes)
{
    void *all = heap_array((size_t)comm_size(COMM_NODE), bytes);
    comm_allgather(COMM_NODE, own, all, bytes);
    return all;
}

/* The lowest rank's that has one. */
static struct phrase node_objection(struct phrase own)
{
    struct phrase *all = from_node(&own, sizeof own);
    for (int i = comm_size(COMM_NODE) - 1; i >= 0; i--)
        if (all[i].text[0])
            own = all[i];
    free(all);
    return own;
}

void reach_open(struct reach *reach, struct endpoint *endpoint)
{
    *reach = (struct reach){.endpoint = endpoint, .neighbour_count = comm_size(COMM_NODE)};
    const struct neighbour own = {.rank = comm_rank(COMM_JOB)};
    reach->neighbours = from_node(&own, sizeof own);
}

/* Asked beforehand, as libraries end the job or die of SIGBUS when the space runs out. */
static struct phrase lack_of_space(double bytes)
{
    struct statvfs space;
    if (statvfs(SHARED_MEMORY_DIRECTORY, &space) != 0 || space.f_blocks == 0)
        return phrase("%s", "");
    const double free_bytes = (double)space.f_bavail * (double)space.f_frsize;
    /* Open MPI insists on a twentieth to spare. */
    if (1.1 * bytes <= free_bytes)
        return phrase("%s", "");
    return phrase("the window needs %s and %s has %s free; use a smaller --fragment",
                  format_bytes(1.1 * bytes).text, SHARED_MEMORY_DIRECTORY,
                  format_bytes(free_bytes).text);
}

void reach_share_window(struct reach *reach, uint64_t part_bytes)
{
    const struct seat *seat = reach->endpoint->seat;
    const uint64_t bytes = part_bytes * (uint64_t)reach->neighbour_count;
    reach->no_window = node_objection(lack_of_space((double)bytes));
    if (reach->no_window.text[0])
        return;

    reach->window = window_open(part_bytes, &reach->window_memory);
    if (!reach->window) {
        reach->no_window =
            phrase("the MPI library gives no shared window; see its one-sided settings");
        return;
    }
    reach->own_part = reach->window_memory + part_bytes * (uint64_t)comm_rank(COMM_NODE);
    /* Each part must be touched first by its owner, before anybody pins it. */
    memset(reach->own_part, 0, part_bytes);
    comm_max(COMM_NODE, &(double){0}, 1); /* as the node's barrier */
    if (!reach->endpoint->on_device)
        return;

    const backend_fault fault =
        seat->backend->transfer->pin(seat->device, reach->window_memory, bytes);
    reach->window_pinned = !fault;
    if (fault)
        reach->no_window = phrase("rank %d cannot pin the window: %s", comm_rank(COMM_JOB), fault);
    reach->no_window = node_objection(reach->no_window);
}

struct exported {
    struct ipc_handle handle;
    struct phrase refusal;
};

static void map_buffer(const struct seat *seat, const struct exported *buffer, struct neighbour *of)
{
    of->no_ipc = buffer->refusal;
    if (of->no_ipc.text[0])
        return;
    void *memory = NULL;
    const backend_fault fault =
        seat->backend->transfer->ipc_open(seat->device, &buffer->handle, &memory);
    if (fault)
        of->no_ipc =
            phrase("rank %d cannot map rank %d's buffer: %s", comm_rank(COMM_JOB), of->rank, fault);
    else
        of->buffer = memory;
}

void reach_map_buffers(struct reach *reach)
{
    const struct seat *seat = reach->endpoint->seat;
    const int rank = comm_rank(COMM_JOB);
    struct exported own = {0};
    const backend_fault fault =
        seat->backend->transfer->ipc_export(seat->device, reach->endpoint->memory, &own.handle);
    if (fault)
        own.refusal = phrase("rank %d cannot export its buffer: %s", rank, fault);
    struct exported *exports = from_node(&own, sizeof own);
    for (int i = 0; i < reach->neighbour_count; i++)
        if (reach->neighbours[i].rank != rank)
            map_buffer(seat, &exports[i], &reach->neighbours[i]);
    free(exports);

    /* All go through their neighbours in one order, so none waits in a circle. */
    for (int i = 0; i < reach->neighbour_count; i++) {
        struct neighbour *other = &reach->neighbours[i];
        if (other->rank == rank)
            continue;
        struct phrase theirs;
        message_swap(other->rank, &other->no_ipc, &theirs, sizeof theirs);
        if (theirs.text[0] && (other->rank < rank || !other->no_ipc.text[0]))
            other->no_ipc = theirs;
    }
}

void reach_close(struct reach *reach)
{
    const struct seat *seat = reach->endpoint->seat;
    for (int i = 0; i < reach->neighbour_count; i++)
        if (reach->neighbours[i].buffer)
            seat->backend->transfer->ipc_close(seat->device, reach->neighbours[i].buffer);
    if (reach->window_pinned)
        seat->backend->transfer->unpin(seat->device, reach->window_memory);
    /* A buffer must outlive its mappings. */
    comm_barrier();
    if (reach->window)
        window_close(reach->window);
    free(reach->neighbours);
}

const struct neighbour *reach_neighbour(const struct reach *reach, int rank)
{
    for (int i = 0; i < reach->neighbour_count; i++)
        if (reach->neighbours[i].rank == rank)
            return &reach->neighbours[i];
    return NULL;
}
