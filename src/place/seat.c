#include "place/seat.h"

#include "comm/comm.h"
#include "comm/job.h"
#include "device/choose.h"
#include "place/discover.h"
#include "place/host_memory.h"
#include "util/heap.h"

#include <stdlib.h>

static status open_device(const struct module *module, int index, struct team *team,
                          struct seat *seat, struct error *err)
{
    const struct device_info *device = &module->inventory.devices[index];
    struct rank_info *info = &seat->info;
    TEXT_SET(info->backend, "%s", module->backend->name);
    TEXT_SET(info->device_name, "%s", device->name);
    TEXT_SET(info->pci_address, "%s", device->pci_address);
    TEXT_SET(info->uuid, "%s", device->uuid);
    TEXT_SET(info->driver_version, "%s", module->inventory.driver_version);
    TEXT_SET(info->runtime_version, "%s", module->inventory.runtime_version);
    info->device_index = index;
    info->peak_bytes_per_second = device->peak_bytes_per_second;
    seat->cache_bytes = device->cache_bytes;
    seat->backend = module->backend;
    seat->inventory = module->inventory;

    const backend_fault fault = module->backend->open(index, team, &seat->device);
    if (fault)
        return fail(err, STATUS_FAILED, "cannot open device %s: %s", describe_device(info).text,
                    fault);
    return STATUS_OK;
}

static struct cpu_usage record_cpus(struct seat *seat, hwloc_const_cpuset_t cpus)
{
    list_bitmap(seat->info.cpus, sizeof seat->info.cpus, cpus);
    TEXT_SET(seat->info.numa_nodes, "%s", machine_numa_nodes(&seat->machine, cpus).text);
    const struct cpu_usage usage = survey_cpus(&seat->machine, cpus);
    if (usage.overlapping_ranks > 1)
        TEXT_APPEND(seat->caveat, "; ", "CPUs shared by %d ranks", usage.overlapping_ranks);
    return usage;
}

/* Launchers and schedulers hand out CPUs without knowing which device a rank will get. */
static void note_distance(enum bind_mode bind, struct seat *seat, hwloc_const_cpuset_t cpus,
                          hwloc_const_cpuset_t near)
{
    const bool far = !hwloc_bitmap_iszero(near) && !hwloc_bitmap_intersects(cpus, near);
    if (far)
        TEXT_APPEND(seat->caveat, "; ", "CPUs far from the device");
    const bool within_job =
        hwloc_bitmap_intersects(near, hwloc_topology_get_allowed_cpuset(seat->machine.topology));
    job_warn(far && bind != BIND_NONE,
             "bound to CPUs %s, but the device is near CPUs %s, so launches and host copies may be "
             "slower. %s",
             format_bitmap(cpus).text, format_bitmap(near).text,
             within_job ? "Use --bind spread"
                        : "The job has none of them: ask the scheduler for some");
}

static status take_gpu(const struct seat_options *options, const struct module *module,
                       hwloc_cpuset_t cpus, struct seat *seat, struct error *err)
{
    struct pick pick;
    status outcome = pick_gpu(&options->pick, &seat->machine, module, &pick, err);
    if (outcome)
        return outcome;
    TEXT_SET(seat->choice, "%s", pick.choice);
    seat->info.device_ranks = seat->memory_ranks = pick.device_ranks;
    if (pick.device_ranks > 1)
        TEXT_SET(seat->caveat, "device shared by %d ranks", pick.device_ranks);

    hwloc_cpuset_t near = heap_checked(hwloc_bitmap_alloc());
    discover_nearby_cpus(&seat->machine, module, pick.index, near);
    outcome = bind_rank(&seat->machine, options->bind, near, cpus, err);
    record_cpus(seat, cpus);
    note_distance(options->bind, seat, cpus, near);
    hwloc_bitmap_free(near);
    if (!outcome)
        outcome = open_device(module, pick.index, &(struct team){0}, seat, err);
    return job_agree(outcome, err);
}

static void warn_of_idle_cores(struct seat *seat, int idle_cores)
{
    const bool user_chose = getenv("OMP_NUM_THREADS") || getenv("OMP_PLACES");
    job_warn(idle_cores > 0,
             "the ranks leave %s of their node unused, so this is not the node's bandwidth. Use "
             "--bind spread%s",
             format_count(idle_cores, "CPU").text,
             user_chose ? ", without OMP_NUM_THREADS and OMP_PLACES" : "");
    if (idle_cores > 0)
        TEXT_APPEND(seat->caveat, "; ", "%s of the node unused",
                    format_count(idle_cores, "CPU").text);
}

static status take_cpus(const struct seat_options *options, struct module *module,
                        hwloc_cpuset_t cpus, struct seat *seat, struct error *err)
{
    /* An OpenMP runtime reads the process's CPUs when it is loaded, so bind first. */
    status outcome = bind_rank(&seat->machine, options->bind, NULL, cpus, err);
    int index = 0;
    if (!outcome)
        outcome = requested_device(&options->pick.devices, 1, &index, err);
    if (!outcome)
        outcome = backend_require(module->choice, module, err);
    int thread_cpus[MAX_CPUS];
    struct team team = team_plan(&seat->machine, options->bind, cpus, thread_cpus);
    if (!outcome)
        outcome = open_device(module, 0, &team, seat, err);
    outcome = job_agree(outcome, err);
    if (outcome)
        return outcome;

    hwloc_bitmap_from_ulongs(cpus, CPU_MASK_WORDS, team.cpus);
    const struct cpu_usage usage = record_cpus(seat, cpus);
    warn_of_idle_cores(seat, usage.idle_cores);
    TEXT_SET(seat->info.device_name, "%s", machine_cpu_model(&seat->machine).text);
    seat->info.threads = team.threads;
    seat->info.device_ranks = usage.overlapping_ranks;
    seat->cache_bytes = machine_cache_bytes(&seat->machine, cpus);
    seat->memory_ranks = comm_size(COMM_NODE);
    return STATUS_OK;
}

status seat_take(const struct seat_options *options, struct seat *seat, struct error *err)
{
    *seat = (struct seat){0};
    TEXT_SET(seat->info.host, "%s", job_host());
    struct module module;
    status outcome = job_agree(machine_load(&seat->machine, err), err);
    if (!outcome)
        outcome = backend_choose(options->backend, &seat->machine, &module, err);
    if (outcome)
        return outcome;

    hwloc_cpuset_t cpus = heap_checked(hwloc_bitmap_alloc());
    outcome = backend_traits(module.choice)->on_host ? take_cpus(options, &module, cpus, seat, err)
                                                     : take_gpu(options, &module, cpus, seat, err);
    hwloc_bitmap_free(cpus);
    return outcome;
}

void seat_leave(struct seat *seat)
{
    if (seat->device)
        seat->backend->close(seat->device);
    machine_free(&seat->machine);
}

status seat_free_bytes(const struct seat *seat, uint64_t *bytes, struct error *err)
{
    if (seat->backend->free_bytes)
        return backend_status(seat->backend->free_bytes(seat->device, bytes), err);
    *bytes = host_free_bytes("");
    return STATUS_OK;
}
