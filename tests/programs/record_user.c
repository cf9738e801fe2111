/* Encodes two records for a model of `price` and `shop`, and fails if that allocates memory. */
#include <fatmodel_rows.h>
#include <stdio.h>

/* glibc lets a program replace its allocator, also for its own functions. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static volatile size_t n_allocations;

void *malloc(size_t size)
{
    n_allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    n_allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    n_allocations++;
    return __libc_realloc(block, size);
}

static fm_error heard = {.size = sizeof heard};

static void hear(void *encoder, const fm_notice *notice)
{
    fm_describe_notice(encoder, notice, &heard);
}

int main(int argc, char **argv)
{
    fm_model *model = NULL;
    fm_encoder *encoder = NULL;
    if (argc != 2 || fm_open(argv[1], NULL, &model, NULL) || fm_encoder_new(model, &encoder, NULL))
        return 1;
    fm_field fields[] = {
        {{"Shop", 4}, {.kind = FM_VALUE_TEXT, .text = {"Bern", 4}}},
        {{"other", 5}, {.kind = FM_VALUE_MISSING}},
        {{"price", 5}, {.kind = FM_VALUE_CELL, .text = {"9,5", 3}}},
    };
    double known[2], unseen[2];
    size_t before = n_allocations;
    fm_status status = fm_encode_record(encoder, fields, 3, known, NULL, NULL);
    fields[0].value.text = (fm_string){"Rome", 4};
    if (status == FM_OK)
        status = fm_encode_record(encoder, fields, 3, unseen, &(fm_listener){hear, encoder}, NULL);
    if (status != FM_OK || before == 0 || n_allocations != before)
        return 2;
    printf("%g %g\n%s\n%g %g\n", known[0], known[1], heard.message, unseen[0], unseen[1]);
    fm_encoder_free(encoder);
    fm_close(model);
    return 0;
}
