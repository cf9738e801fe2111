#include "tests/support/toy_archive.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "pack/archive/writer.h"
#include "variants/table.h"

enum { ENTRY = 8 };

// clang-format off
static const unsigned char code[] = {
    [ENTRY] =
    0x48, 0x8b, 0x47, 0x20,       /* mov   rax, [rdi+32]  call->rows.values */
    0x48, 0x8b, 0x4f, 0x28,       /* mov   rcx, [rdi+40]  call->rows.count */
    0x48, 0x8b, 0x57, 0x40,       /* mov   rdx, [rdi+64]  call->out */
    0x48, 0x8b, 0x7f, 0x08,       /* mov   rdi, [rdi+8]   call->data */
    0xf2, 0x0f, 0x10, 0x00,       /* movsd xmm0, [rax] */
    0xf2, 0x0f, 0x59, 0x07,       /* mulsd xmm0, [rdi]    data */
    0xf2, 0x0f, 0x58, 0x40, 0x08, /* addsd xmm0, [rax+8] */
    0xf2, 0x0f, 0x11, 0x02,       /* movsd [rdx], xmm0    out */
    0x48, 0x83, 0xc0, 0x10,       /* add   rax, 16 */
    0x48, 0x83, 0xc2, 0x08,       /* add   rdx, 8 */
    0x48, 0xff, 0xc9,             /* dec   rcx */
    0x75, 0xe2,                   /* jnz   the first movsd */
    0x31, 0xc0,                   /* xor   eax, eax       FM_OK */
    0xc3,                         /* ret */
};
// clang-format on

#define VARIANT_ROW(name, arch, needs, ...)                                                        \
    {name, FM_ARCH_##arch, needs, {code, sizeof code}, {[FM_ENTRY_PREDICT] = ENTRY}, true},
static const struct archive_variant variants[] = {VARIANT_TABLE(VARIANT_ROW)};

static const double scale = TOY_SCALE;
static const char *const colours[] = {"red", "", "gr\xc3\xbcn"}, *const digits[] = {"0", "1"};
static const uint8_t mixed[] = {FM_LABEL_INTEGER, FM_LABEL_FLOAT32};
static const struct labels frame[] = {{3, colours, FM_LABEL_TEXT, NULL},
                                      {2, digits, .kinds = mixed}};
static struct column columns[] = {{.name = "size"},
                                  {.name = "colour",
                                   .categorical = true,
                                   .labels = {3, colours, FM_LABEL_TEXT, NULL},
                                   .has_unseen_code = true}};
static const int64_t rows_shape[] = {FM_BATCH, 2}, scores_shape[] = {FM_BATCH};
static const struct tensor_spec input = {"rows", FM_F64, 2, rows_shape};
static const struct tensor_spec output = {"", FM_F64, 1, scores_shape};
static const struct fact facts[] = {{"trees", 7}, {"leaves", UINT64_C(1) << 40}};

static const struct program program = {
    .signature = {.n_inputs = 1,
                  .inputs = &input,
                  .n_outputs = 1,
                  .outputs = &output,
                  .n_features = 2,
                  .columns = columns,
                  .predict_width = 1,
                  .raw_width = 1,
                  .absent_is_missing = true,
                  .classes = {2, digits, FM_LABEL_INTEGER, NULL},
                  .n_frame_categories = 2,
                  .frame_categories = frame,
                  .library = "toy"},
    .data = {(const unsigned char *)&scale, sizeof scale},
    .scratch_size = 100,
    .same_bits = true,
    .n_facts = 2,
    .facts = facts,
};

struct toy toy_archive(size_t n_variants)
{
    const struct archive_contents contents = {
        .program = &program, .n_variants = n_variants, .variants = variants};
    struct arena arena = {0};
    struct error error;
    struct bytes archive;
    if (!archive_build(&contents, &arena, &archive, &error))
        abort();
    struct toy toy = {malloc(archive.size), archive.size};
    memcpy(toy.bytes, archive.data, archive.size);
    arena_release(&arena);
    return toy;
}

struct fm_index_header *toy_index(struct toy toy)
{
    return (struct fm_index_header *)(toy.bytes + FM_TAR_BLOCK);
}

struct fm_index_member *toy_member(struct toy toy, const char *name)
{
    struct fm_index_member *member = (struct fm_index_member *)(toy_index(toy) + 1);
    while (strcmp(member->name, name) != 0)
        member++;
    return member;
}

struct fm_index_variant *toy_variant(struct toy toy, const char *name)
{
    struct fm_index_member *members = (struct fm_index_member *)(toy_index(toy) + 1);
    struct fm_index_variant *variant =
        (struct fm_index_variant *)(members + toy_index(toy)->n_members);
    while (strcmp(variant->name, name) != 0)
        variant++;
    return variant;
}

void toy_rehash(struct toy toy)
{
    struct fm_index_header *index = toy_index(toy);
    const size_t unhashed = offsetof(struct fm_index_header, size);
    index->hash = XXH3_64bits((char *)index + unhashed, index->size - unhashed);
}

bool toy_answers(const fm_model *model)
{
    _Alignas(64) char scratch[128];
    const double rows[] = {3, 1, -7, 0.5};
    double out[2] = {0};
    return fm_predict_f64(model, rows, 2, out, 0, scratch, sizeof scratch) == FM_OK &&
           out[0] == 3 * TOY_SCALE + 1 && out[1] == -7 * TOY_SCALE + 0.5;
}
