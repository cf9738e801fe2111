/* Finds the rule for a name, and says what has none. */
#include <string.h>

#include "pack/readers/common/unsupported.h"
#include "pack/readers/stablehlo/complex.h"

static const struct hlo_rule *find_rule(const struct hlo_rule *const *tables, struct hlo_text name)
{
    for (; *tables; tables++)
        for (const struct hlo_rule *rule = *tables; rule->name; rule++)
            if (!strncmp(rule->name, name.start, name.length) && !rule->name[name.length])
                return rule;
    return NULL;
}

const struct hlo_rule *hlo_real_rule(struct hlo_text name)
{
    static const struct hlo_rule *const tables[] = {
        hlo_shape_rules,  hlo_elementwise_rules, hlo_region_rules, hlo_network_rules,
        hlo_linalg_rules, hlo_random_rules,      hlo_exact_rules,  NULL};
    return find_rule(tables, name);
}

const struct hlo_rule *hlo_complex_rule(struct hlo_text name)
{
    static const struct hlo_rule *const tables[] = {hlo_complex_rules, hlo_complex_math_rules,
                                                    NULL};
    return find_rule(tables, name);
}

struct hlo_op_name hlo_op_name(const struct hlo_op *op)
{
    struct hlo_op_name name;
    bool is_call = hlo_is(op->name, "stablehlo.custom_call");
    const struct hlo_attribute *target = hlo_field(&op->attributes, "call_target_name");
    struct hlo_text text = !is_call                             ? op->name
                           : target && target->kind == HLO_WORD ? target->text
                                                                : hlo_text_of("");
    (void)snprintf(name.text, sizeof name.text, "%s%.*s", is_call ? "@" : "", HLO_SHOWN(text));
    return name;
}

static void survey(const struct hlo_op *op, struct unsupported *missing)
{
    for (size_t i = 0; i < op->n_regions; i++) {
        for (const struct hlo_op *inner = op->regions[i].first; inner && inner->next;
             inner = inner->next) { /* the last is the return */
            struct hlo_op_name name = hlo_op_name(inner);
            struct hlo_text text = hlo_text_of(name.text);
            if (!hlo_real_rule(text) && !hlo_complex_rule(text) &&
                !hlo_is(text, "@shape_assertion"))
                unsupported_add(missing, "%s", name.text);
            survey(inner, missing);
        }
    }
}

void hlo_list_unsupported(const struct hlo_module *module, const struct hlo_op *refused,
                          struct error *error)
{
    struct unsupported missing = {0};
    unsupported_add(&missing, "%s", hlo_op_name(refused).text);
    for (size_t i = 0; i < module->functions.count; i++)
        survey(module->functions.items[i].op, &missing);
    unsupported_report(&missing, error);
}
