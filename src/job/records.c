#include "job/records.h"

#include "comm/comm.h"
#include "harness/harness.h"
#include "sensors/readers.h"

static void read_host(struct facts *facts, bool is_first)
{
    progress_announce(USES_NO_PART, FILE_SECONDS, "reading the host's records");
    read_kernel_log("", facts);
    read_edac("", facts);
    if (is_first) {
        read_memory_modules("", facts);
        read_layout(facts);
    }
    progress_announce(USES_HOST, 0, "reading the network ports");
    read_ports("", facts);
}

struct facts records_read(const struct rank_context *context, bool is_first)
{
    struct facts facts = {0};
    progress_announce(USES_DEVICE, 0, "reading the GPU's records");
    monitor_read_facts(&context->monitor, &facts);
    if (comm_rank(COMM_NODE) == 0)
        read_host(&facts, is_first);
    FOR_EACH (struct fact, fact, facts.list, facts.count) {
        /* Some counts have no fact until they are above 0. */
        const bool appears = fact->owner == OF_MODULE || fact_xid(fact) > 0;
        fact->gain = appears && !is_first ? fact->value : 0;
    }
    return facts;
}
