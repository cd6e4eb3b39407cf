/* Locates faults by greedy set cover, as in Boolean network tomography.
 *
 * Each observation has a path of components: a link, its ends, their nodes and their switches. A
 * component is cleared if a comparable good observation has it on its path, or if more marginal
 * ones have than bad ones. The link or device that was measured is never cleared. Of the others,
 * the one that explains the most bad observations is blamed, then the one that explains most of
 * the rest, and so on. */
#include "util/heap.h"
#include "verdict/path.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/param.h>

static int component_order(struct component a, struct component b)
{
    if (a.kind != b.kind)
        return (int)a.kind - (int)b.kind;
    return a.a != b.a ? a.a - b.a : a.b - b.b;
}

/* That a component may have caused an observation. */
struct hypothesis {
    struct path_element element;
    struct observation *seen;
    bool is_own; /* it is the observation's own subject, which is always a candidate */
    /* The other observations with this element on their path. Its first hypothesis counts them. */
    int good, marginal;
};

struct hypotheses {
    struct hypothesis *list;
    size_t count;
};

static int by_element(const void *left, const void *right)
{
    const struct path_element *a = left;
    const struct path_element *b = right;
    const int order = component_order(a->component, b->component);
    return order ? order : a->traffic_class - b->traffic_class;
}

/* The first hypothesis of that element, or NULL. */
static struct hypothesis *find_hypothesis(struct hypotheses hypotheses,
                                          const struct path_element *element)
{
    if (!hypotheses.list)
        return NULL;
    size_t low = 0;
    for (size_t high = hypotheses.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (by_element(&hypotheses.list[middle], element) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < hypotheses.count && by_element(&hypotheses.list[low], element) == 0
               ? &hypotheses.list[low]
               : NULL;
}

/* One set of comparable observations, and the grade that is to be explained. */
struct cover_problem {
    struct judge *judge;
    struct observation *first, *end;
    enum grade grade;
    int *explained_by; /* for each observation, 1 + the index of its suspect; else 0 */
};

static struct hypotheses list_hypotheses(const struct cover_problem *problem)
{
    struct hypotheses hypotheses = {0};
    for (struct observation *seen = problem->first; seen < problem->end; seen++) {
        if (seen->grade != problem->grade || seen->explained)
            continue;
        const struct path path = path_of(problem->judge, seen);
        for (int i = 0; i < path.count; i++) {
            hypotheses.list =
                heap_append(hypotheses.list, hypotheses.count, sizeof *hypotheses.list);
            hypotheses.list[hypotheses.count++] = (struct hypothesis){path.list[i], seen, i == 0};
        }
    }
    if (hypotheses.count > 0)
        qsort(hypotheses.list, hypotheses.count, sizeof *hypotheses.list, by_element);
    return hypotheses;
}

static void count_passing(const struct cover_problem *problem, struct hypotheses hypotheses)
{
    for (const struct observation *seen = problem->first; seen < problem->end; seen++) {
        const bool measured = seen->row->status != ROW_SKIPPED;
        if (seen->grade >= problem->grade ||
            (seen->grade == GRADE_NONE && !(measured && problem->grade == GRADE_WRONG)))
            continue;
        /* A fault near the limit leaves some of its links just above it. */
        const bool marginal =
            problem->grade != GRADE_WRONG && seen->grade >= GRADE_MARGINAL && is_link(seen);
        const struct path path = path_of(problem->judge, seen);
        for (int i = 0; i < path.count; i++) {
            struct hypothesis *hypothesis = find_hypothesis(hypotheses, &path.list[i]);
            if (hypothesis)
                ++*(marginal ? &hypothesis->marginal : &hypothesis->good);
        }
    }
}

static void drop_refuted(struct hypotheses *hypotheses)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < hypotheses->count; first = end) {
        while (end < hypotheses->count &&
               by_element(&hypotheses->list[first], &hypotheses->list[end]) == 0)
            end++;
        const struct hypothesis *counts = &hypotheses->list[first];
        const size_t bad = end - first;
        const bool holds = counts->good == 0 && (size_t)counts->marginal <= bad;
        for (size_t i = first; i < end; i++)
            if (holds || hypotheses->list[i].is_own)
                hypotheses->list[kept++] = hypotheses->list[i];
    }
    hypotheses->count = kept;
}

/* The hypotheses of the component that starts at hypotheses.list[first]. */
static struct hypotheses candidate_at(struct hypotheses hypotheses, size_t first)
{
    size_t end = first;
    while (end < hypotheses.count && component_order(hypotheses.list[first].element.component,
                                                     hypotheses.list[end].element.component) == 0)
        end++;
    return (struct hypotheses){hypotheses.list + first, end - first};
}

static int *explainer_of(const struct cover_problem *problem, const struct hypothesis *hypothesis)
{
    return &problem->explained_by[hypothesis->seen - problem->first];
}

static int count_unexplained(const struct cover_problem *problem, struct hypotheses candidate)
{
    int count = 0;
    for (size_t i = 0; i < candidate.count; i++)
        count += *explainer_of(problem, &candidate.list[i]) == 0;
    return count;
}

static bool is_worse(const struct observation *a, const struct observation *b)
{
    if (a->grade != b->grade)
        return a->grade > b->grade;
    const struct row_details *of_a = row_details(a->row);
    const struct row_details *of_b = row_details(b->row);
    if (!of_a->wrong_words != !of_b->wrong_words) /* they say most about the fault */
        return of_a->wrong_words;
    if (of_a->wrong_values != of_b->wrong_values)
        return of_a->wrong_values > of_b->wrong_values;
    if (a->grade != GRADE_WRONG && a->speed * b->required != b->speed * a->required)
        return a->speed * b->required < b->speed * a->required;
    return a->result != b->result ? a->result < b->result : a->row < b->row;
}

static struct suspect *add_suspect(struct judge *judge, struct component component)
{
    judge->suspects = heap_append(judge->suspects, judge->suspect_count, sizeof *judge->suspects);
    struct suspect *suspect = &judge->suspects[judge->suspect_count++];
    suspect->component = component;
    return suspect;
}

static void blame_candidate(const struct cover_problem *problem, struct hypotheses candidate)
{
    struct suspect *suspect = add_suspect(problem->judge, candidate.list->element.component);
    for (const struct hypothesis *hypothesis = candidate.list;
         hypothesis < candidate.list + candidate.count; hypothesis++) {
        if (*explainer_of(problem, hypothesis))
            continue;
        *explainer_of(problem, hypothesis) = (int)problem->judge->suspect_count;
        if (suspect->observations++ == 0 || is_worse(hypothesis->seen, &suspect->worst))
            suspect->worst = *hypothesis->seen;
    }
}

/* Notes a candidate that explains exactly what one suspect does, unless it merely contains it. */
static void note_alternative(const struct cover_problem *problem, struct hypotheses candidate)
{
    const int explainer = *explainer_of(problem, candidate.list);
    for (size_t i = 0; i < candidate.count; i++)
        if (*explainer_of(problem, &candidate.list[i]) != explainer)
            return;
    struct suspect *suspect = &problem->judge->suspects[explainer - 1];
    const struct component other = candidate.list->element.component;
    const enum component_kind kind = suspect->component.kind;
    const bool is_an_end = (kind == COMPONENT_LINK && other.kind == COMPONENT_DEVICE) ||
                           (kind == COMPONENT_HOST_LINK && other.kind == COMPONENT_NODE);
    if (candidate.count == (size_t)suspect->observations && !suspect->ambiguous &&
        (is_an_end || (other.kind == kind && component_order(other, suspect->component) != 0))) {
        suspect->ambiguous = true;
        suspect->alternative = other;
    }
}

static bool have_same_ends(const struct observation *a, const struct observation *b)
{
    return (a->from == b->from && a->to == b->to) || (a->from == b->to && a->to == b->from);
}

/* Of the candidate's unexplained observations, the fewest rivals that any has. A candidate that
 * explains only one link counts as having the most, as a slow card is likelier than a slow link. */
static int fewest_rivals(const struct cover_problem *problem, struct hypotheses candidate,
                         const int *rivals)
{
    int fewest = INT_MAX;
    bool several_links = false;
    for (size_t i = 0; i < candidate.count; i++) {
        several_links |= !have_same_ends(candidate.list->seen, candidate.list[i].seen);
        if (!*explainer_of(problem, &candidate.list[i]))
            fewest = MIN(fewest, rivals[candidate.list[i].seen - problem->first]);
    }
    return several_links ? fewest : INT_MAX;
}

/* Blames those that explain the most. On a tie, one goes first that explains something which few
 * others can. So if two of three hosts send slowly, the third is not blamed for receiving slowly.
 * Returns false once all is explained. */
static bool blame_best_candidates(const struct cover_problem *problem, struct hypotheses all)
{
    int most = 0;
    for (size_t i = 0; i < all.count; i += candidate_at(all, i).count)
        most = MAX(most, count_unexplained(problem, candidate_at(all, i)));

    struct hypotheses *best = heap_array(all.count, sizeof *best);
    int *rivals = heap_array((size_t)(problem->end - problem->first), sizeof *rivals);
    size_t count = 0;
    for (size_t i = 0; i < all.count && most > 0; i += candidate_at(all, i).count)
        if (count_unexplained(problem, candidate_at(all, i)) == most)
            best[count++] = candidate_at(all, i);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < best[i].count; j++)
            rivals[best[i].list[j].seen - problem->first]++;

    int fewest = INT_MAX;
    for (size_t i = 0; i < count; i++)
        fewest = MIN(fewest, fewest_rivals(problem, best[i], rivals));
    for (size_t i = 0; i < count; i++)
        if (count_unexplained(problem, best[i]) == most &&
            fewest_rivals(problem, best[i], rivals) == fewest)
            blame_candidate(problem, best[i]);
    free(rivals);
    free(best);
    return most > 0;
}

static void explain(struct cover_problem problem)
{
    struct hypotheses hypotheses = list_hypotheses(&problem);
    if (hypotheses.count == 0)
        return;
    count_passing(&problem, hypotheses);
    drop_refuted(&hypotheses);

    problem.explained_by = heap_array((size_t)(problem.end - problem.first), sizeof(int));
    while (blame_best_candidates(&problem, hypotheses))
        continue;
    for (size_t i = 0; i < hypotheses.count; i += candidate_at(hypotheses, i).count)
        note_alternative(&problem, candidate_at(hypotheses, i));
    free(problem.explained_by);
    free(hypotheses.list);
}

/* A device whose health explains why it is slow is the suspect, whatever else is slow around it. */
static void explain_by_health(struct judge *judge, struct observation *seen)
{
    const struct case_info *info = &seen->result->info;
    if ((seen->grade != GRADE_SLOW && seen->grade != GRADE_LAGGING) ||
        info->subject == SUBJECT_NUMA_PAIR || seen->explained)
        return;
    for (int end = 0; end <= is_link(seen) && !seen->explained; end++) {
        const int device = end ? seen->to : seen->from;
        seen->explained = health_explanation(judge, device, info) != NULL;
        if (seen->explained)
            *add_suspect(judge, (struct component){0}) =
                (struct suspect){{COMPONENT_DEVICE, device}, *seen, 1};
    }
}

/* A GPU that delivers wrong values by itself also does so on its links and in a collective. One
 * with a slow host link is also slow on all links that use PCIe. Those are no further faults. */
static void explain_by_devices(struct judge *judge)
{
    struct observation *const last = judge->observations + judge->observation_count;
    struct {
        bool is_wrong, has_slow_host_link;
    } *devices = heap_array(judge->device_count, sizeof *devices);
    bool any_wrong = false;
    for (const struct observation *seen = judge->observations; seen < last; seen++) {
        const struct case_info *info = &seen->result->info;
        if (info->subject != SUBJECT_DEVICE)
            continue;
        any_wrong |= devices[seen->from].is_wrong |= seen->grade == GRADE_WRONG;
        devices[seen->from].has_slow_host_link |=
            seen->grade == GRADE_SLOW && case_is_of_host_link(info);
    }
    for (struct observation *seen = judge->observations; seen < last; seen++) {
        const struct case_info *info = &seen->result->info;
        if (seen->grade == GRADE_WRONG && info->subject == SUBJECT_JOB)
            seen->explained |= any_wrong;
        else if (seen->grade == GRADE_WRONG && is_link(seen))
            seen->explained |= devices[seen->from].is_wrong || devices[seen->to].is_wrong;
        else if (is_link(seen) && !uses_gpu_link(seen))
            seen->explained |=
                devices[seen->from].has_slow_host_link || devices[seen->to].has_slow_host_link;
    }
    free(devices);
}

/* Wrong values, slowness that a device's health explains, and other slowness are kept apart. */
static int evidence_kind(const struct suspect *suspect)
{
    return suspect->worst.grade == GRADE_WRONG ? 0 : suspect->worst.explained ? 1 : 2;
}

static int by_component(const void *left, const void *right)
{
    const struct suspect *a = left;
    const struct suspect *b = right;
    const int order = evidence_kind(a) - evidence_kind(b);
    return order ? order : component_order(a->component, b->component);
}

static int by_component_worst_first(const void *left, const void *right)
{
    const int order = by_component(left, right);
    const struct suspect *a = left;
    const struct suspect *b = right;
    return order ? order : is_worse(&b->worst, &a->worst) - is_worse(&a->worst, &b->worst);
}

/* `outer` must be on the path of an observation of `inner`. */
static bool contains(const struct judge *judge, struct component outer, struct component inner)
{
    if (inner.kind == COMPONENT_LINK || inner.kind == COMPONENT_HOST_LINK)
        return outer.kind > inner.kind || outer.kind == COMPONENT_CARD ||
               outer.kind == COMPONENT_DEVICE;
    if (inner.kind == COMPONENT_DEVICE && outer.kind == COMPONENT_CARD)
        return judge->devices[inner.a].card == outer.a;
    return inner.kind < COMPONENT_NODE && outer.kind == COMPONENT_NODE &&
           device_info_of(judge, inner.a)->node == outer.a;
}

/* A fault in the network also shows when the whole network is loaded. */
static bool is_covered_by_a_link(const struct judge *judge, const struct observation *seen)
{
    if (!seen->result->info.tests_network || is_link(seen))
        return false;
    for (size_t i = 0; i < judge->suspect_count; i++) {
        const struct observation *other = &judge->suspects[i].worst;
        if (other->result->info.tests_network && is_link(other) && other->grade >= seen->grade)
            return true;
    }
    return false;
}

/* A link is not reported if its device is blamed already, and a device is not if its node is. */
static bool is_covered(const struct judge *judge, const struct suspect *suspect)
{
    const struct path path = path_of(judge, &suspect->worst);
    for (int i = 0; i < path.count && !suspect->worst.explained; i++) {
        struct suspect key = {path.list[i].component, suspect->worst};
        const struct suspect *outer =
            bsearch(&key, judge->suspects, judge->suspect_count, sizeof key, by_component);
        if (outer && outer != suspect && outer->worst.grade >= suspect->worst.grade &&
            is_link(&outer->worst) == is_link(&suspect->worst) &&
            contains(judge, outer->component, suspect->component))
            return true;
    }
    return is_covered_by_a_link(judge, &suspect->worst);
}

/* Leaves one suspect for each component, with its worst observation. */
static void merge_suspects(struct judge *judge)
{
    struct suspect *suspects = judge->suspects;
    qsort(suspects, judge->suspect_count, sizeof *suspects, by_component_worst_first);
    size_t kept = 1;
    for (size_t i = 1; i < judge->suspect_count; i++) {
        if (by_component(&suspects[kept - 1], &suspects[i]) != 0)
            suspects[kept++] = suspects[i];
        else
            suspects[kept - 1].observations += suspects[i].observations;
    }
    judge->suspect_count = kept;

    bool *covered = heap_array(kept, sizeof *covered);
    for (size_t i = 0; i < kept; i++)
        covered[i] = is_covered(judge, &suspects[i]);
    judge->suspect_count = 0;
    for (size_t i = 0; i < kept; i++)
        if (!covered[i])
            suspects[judge->suspect_count++] = suspects[i];
    free(covered);
}

void blame_components(struct judge *judge)
{
    struct observation *const last = judge->observations + judge->observation_count;
    for (struct observation *seen = judge->observations; seen < last; seen++)
        explain_by_health(judge, seen);
    explain_by_devices(judge);
    fabric_infer_switches(judge);
    for (struct observation *first = judge->observations, *end; first < last; first = end) {
        end = judge_set_end(judge, first);
        for (enum grade grade = GRADE_WRONG; grade >= GRADE_LAGGING; grade--)
            explain((struct cover_problem){judge, first, end, grade});
    }
    if (judge->suspect_count > 0)
        merge_suspects(judge);
}
