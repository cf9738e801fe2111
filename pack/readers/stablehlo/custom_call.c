/* stablehlo.custom_call. A target's rule is named "@target", beside the ops that it resembles. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pack/readers/stablehlo/lower.h"

void hlo_lower_identity(struct hlo_step *step)
{
    if (hlo_check_counts(step, step->n_x, step->n_x))
        step->y = step->x;
}

/* The message with each {N} replaced by operand N + 1, up to where JAX's boilerplate starts. */
static void format_assertion(struct hlo_step *step, const char *at, char *out, size_t room)
{
    const char *end = strstr(at, " Using the following");
    for (size_t used = 0; *at && at != end && used + 24 < room;) {
        char *after = NULL;
        unsigned long index = *at == '{' ? strtoul(at + 1, &after, 10) : 0;
        const int64_t *size = NULL;
        if (after && *after == '}' && index < step->n_x - 1 &&
            type_elements(step->x[index + 1]->type) == 1)
            size = tensor_known_sizes(step->b, step->x[index + 1]);
        if (size) {
            used += (size_t)sprintf(out + used, "%.20s", size_text(*size).text);
            at = after + 1;
        } else {
            out[used++] = *at++;
        }
    }
}

/* A least number of rows, as in b >= 2, does not matter if they turn out to be independent. */
static bool holds_for_many_rows(int64_t condition)
{
    enum { FIRST = 1 << 20, COUNT = 64 };
    for (int64_t rows = FIRST; rows < FIRST + COUNT; rows++)
        if (size_slots(condition) != 1 || size_value(condition, &rows) != 1)
            return false;
    return true;
}

static void check_assertion(struct hlo_step *step)
{
    const struct hlo_lowering *lowering = step->lowering;
    const struct hlo_attribute *message = hlo_attribute(step, "error_message");
    const int64_t *holds = step->n_x && !step->n_y && type_elements(step->x[0]->type) == 1
                               ? tensor_known_sizes(step->b, step->x[0])
                               : NULL;
    if (!holds) {
        tensor_fail(step->b, "@shape_assertion needs a condition that is known when packing");
    } else if (*holds != 1 && !(size_is_open(*holds) && holds_for_many_rows(*holds))) {
        char text[512] = "";
        const char *plain = message ? hlo_unescape(message->text, lowering->arena) : NULL;
        format_assertion(step, plain ? plain : "", text, sizeof text);
        if (size_is_open(*holds))
            tensor_is_fixed(step->b, *holds);
        tensor_fail(step->b, "the program refuses %s given with --dim: %s",
                    *holds ? "some of the sizes" : "the sizes", text);
    }
}

static const char *advice_for(const char *target)
{
    if (strstr(target, "geev") || strstr(target, "gees") || !strncmp(target, "@lapack_c", 9) ||
        !strncmp(target, "@lapack_z", 9))
        return ". The linear algebra here is for real numbers only";
    if (strstr(target, "callback"))
        return ". It calls back into Python: remove jax.debug.print and other callbacks";
    if (!strncmp(target, "@cu", 3) || !strncmp(target, "@hip", 4) || strstr(target, "tpu") ||
        !strcmp(target, "@LuDecomposition"))
        return ". It is for an accelerator: export with platforms=[\"cpu\"]";
    if (!strncmp(target, "@lapack_", 8) && !strstr(target, "_ffi"))
        return ". It is from an old version of JAX: export again with a current one";
    return "";
}

static void refuse_target(struct hlo_step *step, const char *target)
{
    step->lowering->unsupported = step->op;
    tensor_fail(step->b, "the target %s is not supported%s", target, advice_for(target));
}

void hlo_lower_custom_call(struct hlo_step *step)
{
    struct hlo_op_name name = hlo_op_name(step->op);
    const char *target = name.text;
    /* With symbolic sizes, the results' shapes follow the operands. The rules work them out. */
    size_t n_shapes = (size_t)hlo_dims(step, "indices_of_shape_operands").count;
    step->n_x -= n_shapes <= step->n_x ? n_shapes : 0;
    if (!strcmp(target, "@shape_assertion"))
        check_assertion(step);
    else if (!hlo_apply(step, hlo_text_of(target)) && tensor_ok(step->b))
        refuse_target(step, target);
}
