/* The steps of totals.c for one type of sum. They work in place, on all totals as one array
 * wherever a step treats them alike, so that they vectorise in either layout. */

#ifndef VARIANTS_FOREST_TOTALS_TEMPLATE_H
#define VARIANTS_FOREST_TOTALS_TEMPLATE_H

INLINE bool transforms_by(const struct forest_tables *tables, enum transform_kind kind)
{
    return (forest_transforms >> kind & 1) && tables->transform == kind;
}

INLINE bool transforms_by_sigmoid(const struct forest_tables *tables)
{
    return transforms_by(tables, TRANSFORM_SIGMOID) ||
           transforms_by(tables, TRANSFORM_CAPPED_SIGMOID);
}

INLINE bool totals_in_columns(const struct block *block)
{
    return can(block->tables, CAN_MASK) && block->output_step > 1;
}

/* With the padding of columns. */
INLINE size_t count_totals(const struct block *block)
{
    return outputs_of(block->tables) *
           (totals_in_columns(block) ? block->output_step : block->count);
}

#endif

static void TYPED(start)(const struct block *block)
{
    const double *initial = table_at(block->tables, block->tables->initial);
    size_t n_outputs = outputs_of(block->tables), padded = block->output_step;
    SUM *totals = block->totals;
    if (totals_in_columns(block)) {
        PLAIN_LOOP
        for (size_t output = 0; output < n_outputs; output++, totals += padded) {
            SUM value = (SUM)initial[output];
            VECTOR_LOOP
            for (size_t row = 0; row < padded / ROW_PADDING * ROW_PADDING; row++)
                totals[row] = value;
        }
        return;
    }
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++, totals += n_outputs) {
        PLAIN_LOOP
        for (size_t output = 0; output < n_outputs; output++)
            totals[output] = (SUM)initial[output];
    }
}

static void TYPED(apply_margins)(const struct block *block, const double *margins, bool adds)
{
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        SUM *total = (SUM *)block->totals + row * block->row_step;
        PLAIN_LOOP
        for (size_t i = 0; i < outputs_of(block->tables); i++, total += block->output_step) {
            SUM margin = (SUM)*margins++;
            *total = adds ? *total + margin : margin;
        }
    }
}

static void TYPED(divide)(SUM *totals, size_t count, SUM divisor)
{
    VECTOR_LOOP
    for (size_t i = 0; i < count; i++)
        totals[i] /= divisor;
}

STEP static void TYPED(exponentiate)(SUM *totals, size_t count)
{
    VECTOR_LOOP
    for (size_t i = 0; i < count; i++)
        totals[i] = EXP(totals[i]);
}

static void TYPED(scale_and_bias)(const struct block *block)
{
    const struct forest_tables *tables = block->tables;
    const double *bias = table_at(tables, tables->bias);
    SUM scale = (SUM)tables->scale;
    PLAIN_LOOP
    for (size_t output = 0; output < outputs_of(tables); output++) {
        SUM *column = (SUM *)block->totals + output * block->output_step;
        SUM addend = tables->bias ? (SUM)bias[output] : (SUM)-0.0;
        PLAIN_LOOP
        for (size_t row = 0; row < block->count; row++)
            column[row * block->row_step] = column[row * block->row_step] * scale + addend;
    }
}

INLINE void TYPED(sigmoids)(const struct forest_tables *tables, SUM *totals, size_t count)
{
    bool capped = transforms_by(tables, TRANSFORM_CAPPED_SIGMOID);
    SUM factor = capped ? 1 : (SUM)tables->transform_factor;
    SUM cap = capped ? (SUM)88.7 : __builtin_inff();
    VECTOR_LOOP
    for (size_t i = 0; i < count; i++) {
        SUM power = -factor * totals[i];
        totals[i] = 1 / (1 + EXP(power > cap ? cap : power));
    }
}

INLINE SUM TYPED(transform_lone)(const struct forest_tables *tables, SUM total)
{
    if (transforms_by_sigmoid(tables))
        TYPED(sigmoids)(tables, &total, 1);
    return transforms_by(tables, TRANSFORM_EXP) ? EXP(total) : total;
}

/* softmax_rows() for several rows at a time. */
static void TYPED(softmax_columns)(const struct block *block)
{
    enum { LANES = NATIVE_BYTES / sizeof(SUM) };
    typedef VECTOR(SUM, LANES) sums;
    typedef VECTOR(double, LANES) doubles;
    size_t step = block->output_step / LANES, end = outputs_of(block->tables) * step;
    sums *first = block->totals, *last = first + (block->count - 1) / LANES;
    PLAIN_LOOP
    for (sums *scores = first; scores <= last; scores++) {
        sums largest = scores[0];
        PLAIN_LOOP
        for (size_t i = step; i < end; i += step) {
            __auto_type larger = scores[i] > largest;
            largest = (sums)(((__typeof__(larger))scores[i] & larger) |
                             ((__typeof__(larger))largest & ~larger));
        }
        PLAIN_LOOP
        for (size_t i = 0; i < end; i += step)
            scores[i] -= largest;
    }
    PLAIN_LOOP
    for (size_t i = 0; i < end; i += step)
        TYPED(exponentiate)((SUM *)(first + i), (size_t)(last + 1 - first) * LANES);
    PLAIN_LOOP
    for (sums *scores = first; scores <= last; scores++) {
        doubles sum = {0};
        PLAIN_LOOP
        for (size_t i = 0; i < end; i += step)
            sum += __builtin_convertvector(scores[i], doubles);
        PLAIN_LOOP
        for (size_t i = 0; i < end; i += step)
            scores[i] /= __builtin_convertvector(sum, sums);
    }
}

static void TYPED(softmax_rows)(const struct block *block)
{
    size_t end = outputs_of(block->tables);
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        SUM *scores = (SUM *)block->totals + row * block->row_step, largest = scores[0];
        PLAIN_LOOP
        for (size_t i = 1; i < end; i++)
            largest = scores[i] > largest ? scores[i] : largest;
        PLAIN_LOOP
        for (size_t i = 0; i < end; i++)
            scores[i] -= largest;
    }
    TYPED(exponentiate)(block->totals, count_totals(block));
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        SUM *scores = (SUM *)block->totals + row * block->row_step;
        double sum = 0;
        PLAIN_LOOP
        for (size_t i = 0; i < end; i++)
            sum += scores[i];
        PLAIN_LOOP
        for (size_t i = 0; i < end; i++)
            scores[i] /= (SUM)sum;
    }
}

/* The rarer transforms, on the scores at every `step` below `end`. */
static void TYPED(transform_row)(const struct forest_tables *tables, SUM *scores, size_t step,
                                 size_t end)
{
    PLAIN_LOOP
    for (size_t i = 0; i < end; i += step) {
        SUM score = scores[i];
        if (transforms_by(tables, TRANSFORM_SIGNED_SQUARE)) {
            scores[i] = (SUM)((score > 0) - (score < 0)) * score * score;
        } else if (transforms_by(tables, TRANSFORM_SOFTPLUS)) {
            scores[i] = LOG1P(EXP(score));
        } else if (transforms_by(tables, TRANSFORM_STEP)) {
            scores[i] = score > 0;
        } else if (transforms_by(tables, TRANSFORM_MEAN_VARIANCE) && i) {
            scores[i] = EXP(2 * score);
        } else if (transforms_by(tables, TRANSFORM_RISING) && i) {
            SUM softplus = (score > 0 ? score : 0) + LOG1P(EXP(score > 0 ? -score : score));
            scores[i] = scores[i - step] + ((SUM)1e-6 + softplus);
        } else if (transforms_by(tables, TRANSFORM_SORT)) {
            size_t place = i;
            for (; place && score < scores[place - step]; place -= step)
                scores[place] = scores[place - step];
            scores[place] = score;
        }
    }
}

static void TYPED(transform)(const struct block *block)
{
    const struct forest_tables *tables = block->tables;
    size_t count = count_totals(block);
    if (tables->divisor != 1)
        TYPED(divide)(block->totals, count, (SUM)tables->divisor);
    if (transforms_by(tables, TRANSFORM_NONE) || transforms_by(tables, TRANSFORM_ARGMAX))
        return;
    if (transforms_by_sigmoid(tables)) {
        TYPED(sigmoids)(tables, block->totals, count);
    } else if (transforms_by(tables, TRANSFORM_EXP)) {
        TYPED(exponentiate)(block->totals, count);
    } else if (transforms_by(tables, TRANSFORM_SOFTMAX)) {
        if (totals_in_columns(block))
            TYPED(softmax_columns)(block);
        else
            TYPED(softmax_rows)(block);
    } else {
        PLAIN_LOOP
        for (size_t row = 0; row < block->count; row++)
            TYPED(transform_row)(tables, (SUM *)block->totals + row * block->row_step,
                                 block->output_step, outputs_of(tables) * block->output_step);
    }
}

static double *TYPED(write_argmax)(const struct block *block, double *out)
{
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        const SUM *scores = (const SUM *)block->totals + row * block->row_step;
        uint32_t best = 0;
        PLAIN_LOOP
        for (uint32_t i = 1; i < outputs_of(block->tables); i++)
            best = scores[i * block->output_step] > scores[best * block->output_step] ? i : best;
        *out++ = best;
    }
    return out;
}

static double *TYPED(finish)(const struct block *block, const double *margins, bool raw,
                             double *restrict out)
{
    const struct forest_tables *tables = block->tables;
    if (tables->raw_divisor != 1)
        TYPED(divide)(block->totals, count_totals(block), (SUM)tables->raw_divisor);
    if (tables->scale != 1 || tables->bias)
        TYPED(scale_and_bias)(block);
    if (margins && can(tables, CAN_ADD_MARGIN))
        TYPED(apply_margins)(block, margins, true);
    if (!raw)
        TYPED(transform)(block);
    if (!raw && transforms_by(tables, TRANSFORM_ARGMAX))
        return TYPED(write_argmax)(block, out);

    const SUM *totals = block->totals;
    size_t n_outputs = outputs_of(tables), count = block->count * n_outputs;
    if (n_outputs == 1 || !totals_in_columns(block)) {
        VECTOR_LOOP
        for (size_t i = 0; i < count; i++)
            out[i] = totals[i];
        return out + count;
    }
    PLAIN_LOOP
    for (size_t row = 0; row < block->count; row++) {
        PLAIN_LOOP
        for (size_t output = 0; output < n_outputs; output++)
            *out++ = totals[output * block->output_step + row];
    }
    return out;
}

#undef SUM
#undef TYPED
#undef EXP
#undef LOG1P
