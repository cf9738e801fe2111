/* What the standard Attention shares with those of com.microsoft. */
#ifndef PACK_READERS_ONNX_OPS_ATTENTION_H
#define PACK_READERS_ONNX_OPS_ATTENTION_H

#include "pack/readers/onnx/lower.h"

/* From [batch, positions, heads * head size] to [batch, heads, positions, head size], with the
 * number of heads in an attribute. A tensor with four axes is so already. */
struct value *split_heads(struct call *c, struct value *x, const char *attribute);
/* Back again, unless input 0 has four axes. */
struct value *merge_heads(struct call *c, struct value *y);
/* [queries, keys]: whether a key is no later than a query. `past` is the earlier keys, or NULL. */
struct value *causal_mask(struct builder *b, const struct value *scores, const struct value *past);

#endif
