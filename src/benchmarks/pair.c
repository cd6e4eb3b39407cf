/* The first half of a rank's buffer is what it sends, and the second what it receives. A short
 * message goes first, before the clock starts. Without it, ranks that share a GPU would time the
 * switch from the process that checked the last run to the one that copies in this one.
 *
 * Short messages are timed in batches: all under way at once for bandwidth, and one after the other
 * for latency. Each has a place of its own, so that all of them are checked and none is found in a
 * cache because of the one before. */
#include "benchmarks/pair.h"

#include "comm/comm.h"
#include "comm/watchdog.h"

#include <string.h>
#include <sys/param.h>

enum {
    LONGEST_BATCH = CHANNEL_DEPTH,
    BATCH_BYTES = 32 << 20,
    WARM_UP_BYTES = 1 << 20,
    HALF_ALIGNMENT = 4096
};

static uint64_t batch_length(uint64_t bytes)
{
    return MAX(1, MIN(LONGEST_BATCH, BATCH_BYTES / bytes));
}

static uint64_t warm_up_bytes(uint64_t bytes)
{
    return MIN(bytes, WARM_UP_BYTES);
}

status pair_connect(struct bench *bench, unsigned paths, uint64_t longest, uint64_t fragment_bytes,
                    struct error *err)
{
    const uint64_t batch = MAX(longest, MIN(LONGEST_BATCH * longest, BATCH_BYTES));
    const uint64_t half = roundup(warm_up_bytes(longest) + batch, HALF_ALIGNMENT);
    const struct transport_needs needs = {.paths = paths,
                                          .buffer_bytes = 2 * half,
                                          .ring_bytes =
                                              exchange_ring_bytes(bench, fragment_bytes, half),
                                          .width = 1};
    const status outcome = exchange_connect(bench, needs, err);

    struct exchange *exchange = bench->state;
    struct endpoint *endpoint = &exchange->transport.endpoint;
    if (!outcome)
        endpoint_fill(endpoint, (struct patterned_range){endpoint->memory, half,
                                                         exchange_seed(comm_rank(COMM_JOB))});
    return outcome;
}

void pair_set_partner(struct rank_pair *pair, int partner, bool sends_first)
{
    const bool works = context_works(pair->exchange.transport.endpoint.context);
    bool partner_works = false;
    atomic_store(&watchdog_partner, partner);
    if (partner != NO_PARTNER)
        message_swap(partner, &works, &partner_works, sizeof works);
    atomic_store(&watchdog_partner, NO_PARTNER);
    pair->partner = partner;
    pair->sends_first = sends_first;
    pair->both_work = works && partner_works;
}

struct phrase pair_link(const struct rank_pair *pair)
{
    struct rank_context *context = pair->exchange.transport.endpoint.context;
    struct rank_info theirs;
    if (!pair->both_work)
        return phrase("%s", "");
    message_swap(pair->partner, &context->info, &theirs, sizeof theirs);
    if (theirs.node != context->info.node)
        return phrase("%s", "");

    for (int peer = 0; peer < context->inventory.count && pair->exchange.on_device; peer++)
        if (strcmp(context->inventory.devices[peer].uuid, theirs.uuid) == 0)
            return context_link_kind(context, context->info.device_index, peer);
    /* A rank may see only its own GPU. Then the same two are compared between nodes. */
    if (pair->exchange.on_device)
        return phrase("%.5s-%.5s", context->info.pci_address + strlen("0000:"),
                      theirs.pci_address + strlen("0000:"));
    return phrase(
        "%s", strcmp(theirs.numa_nodes, context->info.numa_nodes) == 0 ? "" : "other NUMA node");
}

bool pair_can_take(const struct rank_pair *pair, enum path path)
{
    return pair->both_work && !transport_obstacle(&pair->exchange.transport, path, pair->partner);
}

static bool sends(const struct rank_pair *pair)
{
    return pair->sends_first || pair->test != TEST_ONE_WAY;
}

static bool receives(const struct rank_pair *pair)
{
    return !pair->sends_first || pair->test != TEST_ONE_WAY;
}

static void move_messages(struct rank_pair *pair, const struct split *split, uint64_t offset,
                          uint64_t messages, bool in, bool out)
{
    const uint64_t half = pair->exchange.transport.endpoint.bytes / 2;
    struct request requests[2 * PATH_COUNT];
    size_t count = 0;
    /* Backwards, as MPI may carry out its whole share before it lets the device's copies start. */
    for (int path = PATH_COUNT - 1; path >= 0; offset += split->bytes[path--])
        for (int outgoing = !in; outgoing <= out && split->bytes[path] > 0; outgoing++)
            requests[count++] = (struct request){.path = path,
                                                 .outgoing = outgoing,
                                                 .peer = pair->partner,
                                                 .offset = outgoing ? offset : half + offset,
                                                 .bytes = split->bytes[path],
                                                 .messages = messages,
                                                 .stride = pair->bytes,
                                                 .fragment_bytes = split->fragment_bytes[path]};
    transport_move(&pair->exchange.transport, requests, count);
}

static void exchange_messages(struct rank_pair *pair, const struct split *split, uint64_t offset,
                              uint64_t messages)
{
    if (pair->test != TEST_LATENCY) {
        move_messages(pair, split, offset, messages, receives(pair), sends(pair));
        return;
    }
    for (; messages > 0; messages--, offset += pair->bytes) {
        move_messages(pair, split, offset, 1, !pair->sends_first, pair->sends_first);
        move_messages(pair, split, offset, 1, pair->sends_first, !pair->sends_first);
    }
}

uint64_t pair_iteration_bytes(const struct rank_pair *pair)
{
    return warm_up_bytes(pair->bytes) + batch_length(pair->bytes) * pair->bytes;
}

void pair_begin(struct rank_pair *pair, struct bench_case *c, struct split *split)
{
    const struct endpoint *endpoint = &pair->exchange.transport.endpoint;
    const uint64_t batch = batch_length(pair->bytes);
    const uint64_t bytes = pair_iteration_bytes(pair);
    pair->exchange.arrivals =
        (struct patterned_range){endpoint->memory + endpoint->bytes / 2, receives(pair) ? bytes : 0,
                                 exchange_seed(pair->partner)};

    c->parameters = split;
    c->role = split && pair->partner != NO_PARTNER ? ROLE_ACTIVE : ROLE_ABSENT;
    c->receives_only = !sends(pair);
    c->batch = pair->test == TEST_LATENCY ? 2 * batch : batch;
    c->row.peer = pair->partner;
    c->row.bytes = (double)pair->bytes;
    if (c->role == ROLE_ACTIVE && !pair->both_work)
        case_skip(c, "the device at one end does not work");
}

void pair_prepare(struct bench *bench, struct bench_case *c)
{
    struct rank_pair *pair = bench->state;
    exchange_prepare(bench, c);

    struct split warm_up = *(const struct split *)c->parameters;
    int widest = 0;
    for (int path = 0; path < PATH_COUNT; path++)
        if (warm_up.bytes[path] > warm_up.bytes[widest])
            widest = path;
    memset(warm_up.bytes, 0, sizeof warm_up.bytes);
    warm_up.bytes[widest] = warm_up_bytes(pair->bytes);
    atomic_store(&watchdog_partner, pair->partner);
    exchange_messages(pair, &warm_up, 0, 1);
    atomic_store(&watchdog_partner, NO_PARTNER);
}

void pair_run(struct bench *bench, struct bench_case *c)
{
    struct rank_pair *pair = bench->state;
    atomic_store(&watchdog_partner, pair->partner);
    exchange_messages(pair, c->parameters, warm_up_bytes(pair->bytes), batch_length(pair->bytes));
    /* The sender's clock runs until the receiver has it all. */
    message_swap(pair->partner, NULL, NULL, 0);
    atomic_store(&watchdog_partner, NO_PARTNER);
}

void pair_end(const struct rank_pair *pair, struct bench_case *c)
{
    if (c->role != ROLE_ACTIVE)
        return;
    const struct packed_row own = row_pack(&c->row, &c->details);
    struct packed_row theirs;
    message_swap(pair->partner, &own, &theirs, sizeof theirs);
    if (theirs.row.status == ROW_INVALID) {
        c->row.status = ROW_OK; /* what the partner received is what this row's rank sent */
        case_invalid(c, "%s", theirs.note);
    }
    /* The side that left the barrier later would flatter the link. */
    const struct timing a = c->row.seconds;
    const struct timing b = theirs.row.seconds;
    c->row.seconds = (struct timing){MAX(a.best, b.best), MAX(a.median, b.median),
                                     MAX(a.mean, b.mean), MAX(a.worst, b.worst)};
}

void pair_skip_if_nccl_failed(const struct rank_pair *pair, struct bench_case *c)
{
    const struct nccl *nccl = pair->exchange.transport.nccl;
    const struct phrase own = phrase("%s", nccl_failed_first(nccl) ? nccl_failure(nccl) : "");
    struct phrase theirs;
    message_swap(pair->partner, &own, &theirs, sizeof theirs);
    if ((own.text[0] || theirs.text[0]) && c->row.status != ROW_INVALID) {
        case_skip(c, "%s", own.text[0] ? own.text : theirs.text);
        c->row.link_failed = true;
    }
}
