/* The entries of fatmodel_abi.h, around the bodies that a program defines. */
#include "fatmodel.h"
#include "variants/entry/body.h"
#include "variants/entry/team.h"

#define LACKS(call, member) ((call)->size < offsetof(struct fm_call, member) + sizeof(call)->member)

predict_body fm_predict_body;
run_body fm_run_body;
sizes_body fm_sizes_body;
fm_entry fm_variant_predict, fm_variant_run, fm_variant_sizes;

int32_t fm_variant_predict(const struct fm_call *call)
{
    if (LACKS(call, out) || (call->flags & FM_CALL_BASE_MARGIN && LACKS(call, base_margin)))
        return FM_ERR_VERSION;
    if (call->share == 0)
        fm_predict_body(call->data, &call->rows, call->out, call->flags, call->scratch);
    return FM_OK;
}

int32_t fm_variant_run(const struct fm_call *call)
{
    if (LACKS(call, open_sizes))
        return FM_ERR_VERSION;
    if (call->share != 0)
        return call->team && fm_team_help(call->team) ? FM_OK : FM_ERR_UNSUPPORTED;
    fm_run_body(call->data, call->inputs, call->outputs, call->sizes, call->scratch, call->team);
    return FM_OK;
}

int32_t fm_variant_sizes(const struct fm_call *call)
{
    if (LACKS(call, open_sizes))
        return FM_ERR_VERSION;
    return fm_sizes_body(call->open_sizes) ? FM_OK : FM_ERR_ARGUMENT;
}
