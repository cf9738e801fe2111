/* One step of a byte dot: to each 32-bit sum, the products of the four bytes of two words. */
#include "pack/tensor/emit/lanes.h"
#include "variants/cpu_features.h"

enum { NARROWEST_LANES = 4 }; /* words in a vector of 16 bytes */
/* The most that a dot's `number` may be for the products of a pair of weights to add up in 16 bits.
 * Activations go up to 255 on x86, and down to -128 on Arm. */
enum { X86_PAIR_BOUND = 128, ARM_PAIR_BOUND = 255 };

struct words {
    LLVMValueRef sums, activations, weights;
};

static bool reads_signed_activations(const struct target *target)
{
    return target_arch(target) == TARGET_AARCH64;
}

enum byte_method choose_byte_method(const struct target *target, const struct expr *dot)
{
    if (target->needs & (NEED(AVX512VNNI) | NEED(ASIMDDP)))
        return BY_QUADS;
    bool fits = (target->needs & NEED(SSSE3) && dot->number <= X86_PAIR_BOUND) ||
                (target->needs & NEED(ASIMD) && dot->number <= ARM_PAIR_BOUND);
    return fits ? BY_PAIRS : BY_WIDENING;
}

static LLVMValueRef number_like(struct emitter *e, LLVMValueRef x, unsigned number)
{
    LLVMTypeRef type = lanes_of(x) > 1 ? LLVMGetElementType(LLVMTypeOf(x)) : LLVMTypeOf(x);
    return splat(e, LLVMConstInt(type, number, false), lanes_of(x));
}

LLVMValueRef emit_native_bytes(struct emitter *e, LLVMValueRef x)
{
    return reads_signed_activations(e->target)
               ? LLVMBuildXor(e->builder, x, number_like(e, x, 0x80), "")
               : x;
}

/* Of each element, the byte with this position, widened in its place. */
static LLVMValueRef byte_of(struct emitter *e, LLVMValueRef x, unsigned bits, unsigned position,
                            bool is_signed)
{
    x = LLVMBuildShl(e->builder, x, number_like(e, x, bits - 8 - 8 * position), "");
    return LLVMBuildBinOp(e->builder, is_signed ? LLVMAShr : LLVMLShr, x,
                          number_like(e, x, bits - 8), "");
}

static LLVMValueRef add_one_by_one(struct emitter *e, struct words w)
{
    for (unsigned i = 0; i < WORD_BYTES; i++) {
        LLVMValueRef x = byte_of(e, w.activations, 32, i, reads_signed_activations(e->target));
        LLVMValueRef product = LLVMBuildMul(e->builder, x, byte_of(e, w.weights, 32, i, true), "");
        w.sums = LLVMBuildAdd(e->builder, w.sums, product, "");
    }
    return w.sums;
}

static LLVMTypeRef parts_type(struct emitter *e, LLVMValueRef words, unsigned bits)
{
    return LLVMVectorType(integer_type(e, bits), lanes_of(words) * 32 / bits);
}

static LLVMValueRef as_parts(struct emitter *e, LLVMValueRef words, unsigned bits)
{
    return LLVMBuildBitCast(e->builder, words, parts_type(e, words, bits), "");
}

static LLVMValueRef call_on_two(struct emitter *e, const char *name, LLVMTypeRef result,
                                LLVMValueRef x, LLVMValueRef y)
{
    return call_named(e, name, result, (LLVMValueRef[]){x, y}, 2);
}

static LLVMValueRef add_on_x86(struct emitter *e, enum byte_method method, struct words w)
{
    static const struct {
        const char *quads, *byte_pairs, *halves;
    } widths[] = {
        {"llvm.x86.avx512.vpdpbusd.128", "llvm.x86.ssse3.pmadd.ub.sw.128",
         "llvm.x86.sse2.pmadd.wd"},
        {"llvm.x86.avx512.vpdpbusd.256", "llvm.x86.avx2.pmadd.ub.sw", "llvm.x86.avx2.pmadd.wd"},
        {"llvm.x86.avx512.vpdpbusd.512", "llvm.x86.avx512.pmaddubs.w.512",
         "llvm.x86.avx512.pmaddw.d.512"},
    };
    int width = __builtin_ctz(lanes_of(w.sums) / NARROWEST_LANES);
    LLVMTypeRef type = LLVMTypeOf(w.sums);
    if (method == BY_QUADS)
        return call_named(e, widths[width].quads, type,
                          (LLVMValueRef[]){w.sums, w.activations, w.weights}, 3);
    if (method == BY_PAIRS) {
        LLVMValueRef pairs = call_on_two(e, widths[width].byte_pairs, parts_type(e, w.sums, 16),
                                         as_parts(e, w.activations, 8), as_parts(e, w.weights, 8));
        LLVMValueRef quads =
            call_on_two(e, widths[width].halves, type, pairs, number_like(e, pairs, 1));
        return LLVMBuildAdd(e->builder, w.sums, quads, "");
    }
    for (unsigned i = 0; i < 2; i++) {
        LLVMValueRef x = byte_of(e, as_parts(e, w.activations, 16), 16, i, false);
        LLVMValueRef y = byte_of(e, as_parts(e, w.weights, 16), 16, i, true);
        w.sums =
            LLVMBuildAdd(e->builder, w.sums, call_on_two(e, widths[width].halves, type, x, y), "");
    }
    return w.sums;
}

static bool is_splat(LLVMValueRef x)
{
    if (!LLVMIsAShuffleVectorInst(x))
        return false;
    for (unsigned lane = 0; lane < lanes_of(x); lane++)
        if (LLVMGetMaskValue(x, lane) != 0)
            return false;
    return true;
}

/* sdot can take its word from one lane. The fence keeps LLVM from loading it into all of them with
 * ld1r instead, which takes a turn of a vector pipe. */
static LLVMValueRef spread_from_lane(struct emitter *e, LLVMValueRef words)
{
    LLVMBuilderRef b = e->builder;
    LLVMTypeRef floats = LLVMVectorType(memory_type(e, FM_F32), NARROWEST_LANES);
    LLVMValueRef first = size_constant(e, 0), word = LLVMBuildExtractElement(b, words, first, "");
    word = LLVMBuildBitCast(b, word, memory_type(e, FM_F32), "");
    LLVMValueRef held = LLVMBuildInsertElement(b, LLVMGetPoison(floats), word, first, "");
    held = LLVMBuildBitCast(b, fenced(e, held),
                            LLVMVectorType(integer_type(e, 32), NARROWEST_LANES), "");
    return LLVMBuildShuffleVector(b, held, held, LLVMConstNull(LLVMTypeOf(words)), "");
}

static LLVMValueRef add_on_arm(struct emitter *e, enum byte_method method, struct words w)
{
    static const char widen_pairs[] = "llvm.aarch64.neon.saddlp.v4i32.v8i16";
    LLVMTypeRef type = LLVMTypeOf(w.sums), halves = parts_type(e, w.sums, 16);
    LLVMValueRef x = as_parts(e, w.activations, 8), y = as_parts(e, w.weights, 8), products[2];
    if (method == BY_QUADS)
        return call_named(e, "llvm.aarch64.neon.sdot.v4i32.v16i8", type,
                          (LLVMValueRef[]){w.sums, y, x}, 3);
    for (unsigned i = 0; i < 2; i++) {
        products[i] = call_on_two(e, "llvm.aarch64.neon.smull.v8i16", halves,
                                  pick_lanes(e, x, x, 8 * i, 8), pick_lanes(e, y, y, 8 * i, 8));
        if (method == BY_WIDENING)
            products[i] = call_named(e, widen_pairs, type, &products[i], 1);
    }
    if (method == BY_WIDENING)
        return LLVMBuildAdd(e->builder, w.sums,
                            call_named(e, "llvm.aarch64.neon.addp.v4i32", type, products, 2), "");
    LLVMValueRef pairs = call_named(e, "llvm.aarch64.neon.addp.v8i16", halves, products, 2);
    return LLVMBuildAdd(e->builder, w.sums, call_named(e, widen_pairs, type, &pairs, 1), "");
}

static struct words part_of(struct emitter *e, struct words w, unsigned first, unsigned count)
{
    return (struct words){pick_lanes(e, w.sums, w.sums, first, count),
                          pick_lanes(e, w.activations, w.activations, first, count),
                          pick_lanes(e, w.weights, w.weights, first, count)};
}

/* The intrinsics take whole registers, so other numbers of lanes are filled up or halved. */
static LLVMValueRef add_in_registers(struct emitter *e, enum byte_method method, struct words w)
{
    uint64_t needs = e->target->needs;
    unsigned lanes = lanes_of(w.sums), whole = NARROWEST_LANES;
    unsigned widest = NARROWEST_LANES * (needs & NEED(AVX512BW) ? 4 : needs & NEED(AVX2) ? 2 : 1);
    while (whole < lanes)
        whole *= 2;
    if (whole > lanes) {
        LLVMValueRef sums = add_in_registers(e, method, part_of(e, w, 0, whole));
        return pick_lanes(e, sums, sums, 0, lanes);
    }
    if (lanes <= widest)
        return (needs & NEED(ASIMD) ? add_on_arm : add_on_x86)(e, method, w);
    LLVMValueRef low = add_in_registers(e, method, part_of(e, w, 0, lanes / 2));
    return pick_lanes(e, low, add_in_registers(e, method, part_of(e, w, lanes / 2, lanes / 2)), 0,
                      lanes);
}

LLVMValueRef emit_byte_dot(struct emitter *e, const struct expr *dot, LLVMValueRef *operands)
{
    int side = dot->operands[2]->dtype == FM_U32;
    struct words w = {operands[0], operands[1 + side], operands[2 - side]};
    if (e->target->needs & NEED(ASIMDDP) && is_splat(w.activations))
        w.activations = spread_from_lane(e, w.activations);
    return lanes_of(w.sums) > 1 ? add_in_registers(e, choose_byte_method(e->target, dot), w)
                                : add_one_by_one(e, w);
}
