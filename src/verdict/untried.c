/* On some vendors' GPUs, the kernel of the stage `compute` has never run. What goes wrong there may
 * be the kernel's fault, so it only warns, until a GPU of the same kind has passed. */
#include "verdict/faults.h"

void untried_note_passes(struct judge *judge)
{
    for (size_t i = 0; i < judge->device_count; i++)
        judge->devices[i].kind_has_computed = false;
    FOR_EACH (const struct observation, seen, judge->observations, judge->observation_count)
        if (seen->result->info.metric == METRIC_FLOPS && seen->row->status == ROW_OK &&
            seen->grade < GRADE_SLOW)
            judge->devices[judge->devices[seen->from].kind].kind_has_computed = true;
}

bool untried_excuses(const struct judge *judge, int device, const char *stage)
{
    const struct device_entry *entry = &judge->devices[device];
    return text_is(stage, COMPUTE_STAGE) && entry->info->compute_is_untried &&
           !judge->devices[entry->kind].kind_has_computed;
}

void untried_reconsider(struct judge *judge)
{
    untried_note_passes(judge);
    FOR_EACH (struct observation, seen, judge->observations, judge->observation_count) {
        /* Wrong words come from the memory test that ran beside it. */
        if (seen->grade < GRADE_SLOW || row_details(seen->row)->wrong_words ||
            !untried_excuses(judge, seen->from, seen->result->info.stage))
            continue;
        judge->step = step_of(seen);
        if (seen->grade == GRADE_WRONG)
            device_fault(judge, seen->from, CAUSE_WRONG_VALUES, SEVERITY_WARN, "%s. %s",
                         seen->row->note, UNTRIED_KERNEL);
        seen->grade = seen->grade == GRADE_WRONG ? GRADE_NONE : GRADE_LAGGING;
    }
}
