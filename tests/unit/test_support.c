/* What the packer and the loader's clients share. */
#include <math.h>
#include <string.h>

#include "dispatch/support/compare.h"
#include "dispatch/support/npy_write.h"
#include "dispatch/support/shape.h"
#include "dispatch/support/utf8.h"
#include "tests/support/test.h"

TEST(utf8_ends_at_the_first_fault)
{
    static const struct {
        const char *text;
        size_t valid;
    } cases[] = {
        {"", 0},
        {"a\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf", 10},
        {"tr\xe4m", 2},           /* Latin-1 */
        {"a\xc0\xaf", 1},         /* overlong */
        {"a\xe0\x9f\xbf", 1},     /* overlong */
        {"a\xed\xa0\x80", 1},     /* a surrogate */
        {"a\xf4\x90\x80\x80", 1}, /* above U+10FFFF */
        {"a\xe2\x82", 1},         /* cut short */
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        CHECK(fms_utf8_span(cases[i].text, strlen(cases[i].text)) == cases[i].valid, "case %zu", i);
}

TEST(sizes_take_the_batch_and_do_not_wrap)
{
    const fm_tensor_info tensor = {.dtype = FM_F32, .rank = 2, .shape = (int64_t[]){FM_BATCH, 3}};
    CU_ASSERT(fms_tensor_bytes(&tensor, 5) == 60 && fms_tensor_bytes(&tensor, 0) == 0);
    CU_ASSERT(fms_tensor_bytes(&tensor, SIZE_MAX / 8) == SIZE_MAX);
    CU_ASSERT(fms_tensor_bytes(&tensor, SIZE_MAX / 2) == SIZE_MAX);
    CU_ASSERT_STRING_EQUAL(fms_describe_tensor(FM_F32, 2, tensor.shape).text, "float32[batch, 3]");
}

TEST(answers_agree_by_bits_or_within_a_tolerance)
{
    fm_error error = {.size = sizeof error};
    const float want[] = {NAN, INFINITY, 0, 100}, got[] = {-NAN, INFINITY, -0.0F, 101};
    CU_ASSERT(answers_agree(FM_F32, got, want, sizeof got, 0.01, 0, &error));
    CU_ASSERT(!answers_agree(FM_F32, got, want, sizeof got, 0.009, 0, &error));
    CU_ASSERT(!answers_agree(FM_F32, got, want, sizeof got, 0, 0, &error));
    CU_ASSERT_STRING_EQUAL(error.message, "2 of 4 values differ; value 2 is -0, expected 0");
    const int64_t large = INT64_MAX, next = large - 1;
    CU_ASSERT(!answers_agree(FM_I64, &large, &next, sizeof large, 1, 1, &error));
}

TEST(a_header_of_records_can_be_counted_in_place)
{
    char bytes[129];
    struct npy_header header = {.bytes = bytes, .room = sizeof bytes};
    fms_npy_begin_records(&header);
    fms_npy_begin_group(&header, "g");
    fms_npy_add_field(&header, &(fm_tensor_info){0, "'", FM_BF16, 1, (int64_t[]){2}});
    fms_npy_end_group(&header);
    fms_npy_end_records(&header);
    memcpy(bytes + NPY_COUNT_OFFSET, fms_npy_count(7).text, NPY_COUNT_WIDTH);
    static const char want[] = "\x93NUMPY\3\0\x74\0\0\0{'shape': (                   7,), "
                               "'fortran_order': False, 'descr': [('g',[('\\x27','<u2',(2,)),])]} ";
    CU_ASSERT(header.size == 128 && bytes[127] == '\n' && !memcmp(bytes, want, sizeof want - 1));
}
