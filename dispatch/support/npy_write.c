#include "dispatch/support/npy_write.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

/* The magic and two bytes of version come first, then the length of the rest. */
enum { LENGTH_OFFSET = 8, ALIGNMENT = 64, WIDEST_SIZE = 19 };
/* Version 3 may hold UTF-8, and gives the length four bytes rather than two. */
enum version { PLAIN = 1, UNICODE_NAMES = 3 };

const char *fms_npy_type_code(fm_dtype dtype)
{
    static const char codes[][3] = {
        [FM_BOOL] = "b1", [FM_I8] = "i1",  [FM_I16] = "i2", [FM_I32] = "i4", [FM_I64] = "i8",
        [FM_U8] = "u1",   [FM_U16] = "u2", [FM_U32] = "u4", [FM_U64] = "u8", [FM_F16] = "f2",
        [FM_BF16] = "V2", [FM_F32] = "f4", [FM_F64] = "f8",
    };
    return codes[dtype];
}

__attribute__((format(printf, 2, 3))) static void add(struct npy_header *header, const char *format,
                                                      ...)
{
    size_t left = header->size < header->room ? header->room - header->size : 0;
    va_list arguments;
    va_start(arguments, format);
    header->size +=
        (size_t)vsnprintf(left ? header->bytes + header->size : NULL, left, format, arguments);
    va_end(arguments);
}

static int length_bytes(enum version version)
{
    return version == PLAIN ? 2 : 4;
}

static void begin(struct npy_header *header, enum version version)
{
    add(header, "%s%c%c%*s", NPY_MAGIC, version, 0, length_bytes(version), "");
}

/* Leaves at least `spare` spaces. */
static void end(struct npy_header *header, enum version version, size_t spare)
{
    add(header, "%*s", (int)(spare + ALIGNMENT - (header->size + spare) % ALIGNMENT), "\n");
    uint32_t length = (uint32_t)header->size - LENGTH_OFFSET - (uint32_t)length_bytes(version);
    if (header->size < header->room)
        memcpy(header->bytes + LENGTH_OFFSET, &length, (size_t)length_bytes(version));
}

static void add_type(struct npy_header *header, fm_dtype dtype)
{
    add(header, "'%c%s'", fm_dtype_size(dtype) == 1 ? '|' : '<', fms_npy_type_code(dtype));
}

void fms_npy_write_header(FILE *file, fm_dtype dtype, size_t rank, const int64_t *shape)
{
    char bytes[3 * ALIGNMENT + (WIDEST_SIZE + 2) * NPY_MAX_RANK];
    struct npy_header header = {.bytes = bytes, .room = sizeof bytes};
    begin(&header, PLAIN);
    add(&header, "{'descr': ");
    add_type(&header, dtype);
    add(&header, ", 'fortran_order': False, 'shape': (");
    size_t widest_end = header.size + WIDEST_SIZE, spare = 0;
    for (size_t axis = 0; axis < rank; axis++) {
        add(&header, "%s%" PRId64, axis ? ", " : "", shape[axis]);
        if (axis == 0)
            spare = widest_end - header.size;
    }
    add(&header, "%s), }", rank == 1 ? "," : "");
    end(&header, PLAIN, spare);
    fwrite(bytes, 1, header.size, file);
}

struct npy_count fms_npy_count(uint64_t n_records)
{
    struct npy_count count;
    snprintf(count.text, sizeof count.text, "%*" PRIu64, NPY_COUNT_WIDTH, n_records);
    return count;
}

void fms_npy_begin_records(struct npy_header *header)
{
    begin(header, UNICODE_NAMES);
    add(header, "{'shape': (%s,), 'fortran_order': False, 'descr': [", fms_npy_count(0).text);
}

/* Fields get no spaces, since numpy.load refuses a header over 10,000 bytes unless told to. */
static void begin_field(struct npy_header *header, const char *name)
{
    add(header, "('");
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        add(header, *c < ' ' || *c == '\'' || *c == '\\' ? "\\x%02x" : "%c", *c);
    add(header, "',");
}

void fms_npy_begin_group(struct npy_header *header, const char *name)
{
    begin_field(header, name);
    add(header, "[");
}

void fms_npy_add_field(struct npy_header *header, const fm_tensor_info *field)
{
    begin_field(header, field->name);
    /* NumPy has no bfloat16, so a record holds its bits as a number. */
    add_type(header, field->dtype == FM_BF16 ? FM_U16 : field->dtype);
    add(header, ",(");
    for (size_t axis = 0; axis < field->rank; axis++)
        add(header, "%" PRId64 ",", field->shape[axis]);
    add(header, ")),");
}

void fms_npy_end_group(struct npy_header *header)
{
    add(header, "]),");
}

void fms_npy_end_records(struct npy_header *header)
{
    header->size--; /* the comma after the last group */
    add(header, "]}");
    end(header, UNICODE_NAMES, 0);
}
