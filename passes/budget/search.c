/* The layers' noises roughly add up, so most of the search runs no model. Each attempt corrects the
 * estimate by the ratio of what it measured to what was expected. */
#include "passes/budget/search.h"

#include <math.h>
#include <string.h>

/* Each attempt quantizes and runs the whole model, so a search makes few. */
enum {
    MOST_FAILURES = 8,    /* Attempts over the limit, before the quietest choice is tried. */
    MOST_REFINEMENTS = 2, /* Attempts at a cheaper choice, once one has met the limit. */
};
/* The share of the limit to aim at, since the layers' noises do not quite add up. */
static const double FIRST_MARGIN = 0.97;

typedef struct search {
    const pass_budget *budget;
    bool *in_float;
    double *aim;  /* By output: the sum of the layers' noises that should just meet the limit. */
    double *left; /* By output: that sum, for the layers that are not in float. */
} search;

static double noise_of(const search *s, int layer, int output)
{
    return s->budget->alone[(size_t)layer * (size_t)s->budget->output_count + (size_t)output];
}

/* Summed afresh, since taking a huge noise from a sum would leave only its rounding error. */
static bool meets_aim(search *s)
{
    bool meets = true;
    for (int o = 0; o < s->budget->output_count; o++) {
        s->left[o] = 0;
        for (int l = 0; l < s->budget->layer_count; l++)
            s->left[o] += s->in_float[l] ? 0 : noise_of(s, l, o);
        meets &= s->left[o] <= s->aim[o];
    }
    return meets;
}

/* Noise that goes beyond the aim earns nothing, so that a cheap layer can finish the job. */
static int best_buy(const search *s)
{
    int best = -1;
    double best_ratio = -1;
    for (int l = 0; l < s->budget->layer_count; l++) {
        double gain = 0;
        for (int o = 0; o < s->budget->output_count; o++)
            if (s->left[o] > s->aim[o])
                gain += fmin(noise_of(s, l, o) / (s->left[o] - s->aim[o]), 1);
        double ratio = gain / (s->budget->cost[l] + 1);
        if (!s->in_float[l] && ratio > best_ratio) {
            best = l;
            best_ratio = ratio;
        }
    }
    return best;
}

/* Later layers may have made earlier ones needless. Returns the dearest such, or -1. */
static int dearest_spare(search *s)
{
    int dearest = -1;
    meets_aim(s);
    for (int l = 0; l < s->budget->layer_count; l++) {
        bool spare = s->in_float[l];
        for (int o = 0; o < s->budget->output_count; o++)
            spare &= s->left[o] + noise_of(s, l, o) <= s->aim[o];
        if (spare && (dearest < 0 || s->budget->cost[l] > s->budget->cost[dearest]))
            dearest = l;
    }
    return dearest;
}

/* Returns whether any layer stays quantized. */
static bool choose(search *s)
{
    size_t count = (size_t)s->budget->layer_count;
    memset(s->in_float, 0, count);
    while (!meets_aim(s))
        s->in_float[best_buy(s)] = true;
    for (int spare = dearest_spare(s); spare >= 0; spare = dearest_spare(s))
        s->in_float[spare] = false;
    return memchr(s->in_float, 0, count) != NULL;
}

static void choose_quietest(search *s)
{
    int quietest = 0;
    double least = INFINITY;
    for (int l = 0; l < s->budget->layer_count; l++) {
        double worst = 0;
        for (int o = 0; o < s->budget->output_count; o++)
            worst = fmax(worst, noise_of(s, l, o));
        s->in_float[l] = true;
        if (worst < least) {
            quietest = l;
            least = worst;
        }
    }
    s->in_float[quietest] = false;
}

static double cost_of(const search *s)
{
    double cost = 0;
    for (int l = 0; l < s->budget->layer_count; l++)
        cost += s->in_float[l] ? s->budget->cost[l] : 0;
    return cost;
}

/* Learns from the noise of the current choice, and returns whether that is within the limit. */
static bool correct_aim(search *s, const double *noise, double margin)
{
    bool is_met = true;
    meets_aim(s);
    for (int o = 0; o < s->budget->output_count; o++) {
        double expected = noise[o] > 0 && s->left[o] > 0 ? s->left[o] / noise[o] : 1;
        s->aim[o] = s->budget->limit * expected * margin;
        is_met &= noise[o] <= s->budget->limit;
    }
    return is_met;
}

/* Returns false if the choice has been noted before. */
static bool note_choice(const search *s, ir_table *tried)
{
    void **place = ir_table_place(tried, s->in_float, (size_t)s->budget->layer_count);
    bool is_new = !*place;
    *place = tried;
    return is_new;
}

qcc_status pass_search_budget(const pass_budget *budget, ir_arena *arena)
{
    int outputs = budget->output_count;
    search s = {budget, IR_ARRAY(arena, bool, budget->layer_count),
                IR_ARRAY(arena, double, outputs), IR_ARRAY(arena, double, outputs)};
    double *noise = ir_copy(arena, budget->plain, (size_t)outputs, sizeof *noise);
    double margin = FIRST_MARGIN, cheapest = INFINITY;
    ir_table tried = {arena};
    note_choice(&s, &tried);
    correct_aim(&s, noise, margin);
    for (int failures = 0, refinements = 0; refinements < MOST_REFINEMENTS;) {
        bool is_last = !choose(&s) || failures >= MOST_FAILURES;
        if (is_last)
            choose_quietest(&s);
        bool is_new = note_choice(&s, &tried), has_met = cheapest < INFINITY;
        if (cost_of(&s) >= cheapest || (!is_new && (has_met || is_last)))
            break;
        refinements += has_met;
        if (is_new)
            RT_TRY(budget->attempt(budget->user, s.in_float, noise));
        if (correct_aim(&s, noise, margin)) {
            cheapest = cost_of(&s);
        } else if (is_last) {
            break;
        } else {
            failures++;
            margin *= margin; /* Ever bolder, in case the noises do not add up. */
        }
    }
    return QCC_OK;
}
