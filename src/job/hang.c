#include "job/hang.h"

#include "util/heap.h"

/* The job hung before the ranks had said where they are. */
static void guess_ranks(const struct hang *hang, struct run *run)
{
    run->rank_count = hang->rank_count;
    run->ranks = heap_array((size_t)run->rank_count, sizeof *run->ranks);
    for (int rank = 0; rank < run->rank_count; rank++) {
        struct rank_info *info = &run->ranks[rank];
        *info = (struct rank_info){.device_ranks = 1};
        TEXT_SET(info->host, "%s", hang->ranks[rank].host);
        while (info->node < rank &&
               (!info->host[0] || strcmp(run->ranks[info->node].host, info->host) != 0))
            info->node++;
    }
}

static void add_hang(struct run *run, enum event_place place, const struct step *step,
                     const int ranks[2], const char *text)
{
    struct event *event = HEAP_ADD(run->events, run->event_count);
    *event = (struct event){EVENT_HANG, place, *step, ranks[0], ranks[1]};
    TEXT_SET(event->text, "%s", text);
}

/* A rank that is stuck in its own files or software is no part's fault. */
void hang_record(const struct hang *hang, struct run *run)
{
    if (!run->ranks)
        guess_ranks(hang, run);
    struct step step = {""};
    FOR_EACH (struct stage_record, stage, run->stages, run->stage_count)
        if (stage->state == STAGE_RUNNING) {
            TEXT_SET(step.stage, "%s", stage->name);
            TEXT_SET(stage->reason, "it did not finish within --timeout");
            stage->state = STAGE_FAILED;
        }
    bool any_stuck = false;
    for (int rank = 0; rank < hang->rank_count && hang->ends[0] == NO_RANK; rank++) {
        const struct hang_rank *own = &hang->ranks[rank];
        const bool is_silent = own->state == HANG_SILENT;
        const struct phrase text = phrase("it %s", describe_hang_state(own, hang->seconds).text);
        if (own->state == HANG_WAITING || (!is_silent && own->activity.usage == USES_NO_PART))
            continue;
        any_stuck = true;
        TEXT_SET(step.name, "%s", own->activity.step);
        if (is_silent ? run->ranks[rank].state != DEVICE_WORKS
                      : own->activity.usage != USES_DEVICE) {
            add_hang(run, AT_HOST, &step, (int[]){rank, NO_RANK}, text.text);
        } else {
            device_fail(&run->ranks[rank], DEVICE_HUNG, "%s", text.text);
            run->ranks[rank].failed_in = step;
        }
    }
    if (!any_stuck)
        add_hang(run, hang->ends[0] == NO_RANK ? AT_JOB : AT_LINK, &step, hang->ends,
                 hang->message.message);
}
