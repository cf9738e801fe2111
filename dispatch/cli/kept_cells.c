#include "dispatch/cli/kept_cells.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "dispatch/cli/classes.h"
#include "dispatch/cli/csv_cells.h"

static bool is_like(fm_string heading, fm_string name)
{
    return heading.length == name.length && !strncasecmp(heading.start, name.start, name.length);
}

size_t find_heading(const struct csv_record *header, const char *name)
{
    size_t exact = FM_NO_COLUMN, like = FM_NO_COLUMN;
    for (size_t i = 0; i < header->n_cells; i++) {
        const char *heading = csv_cell(header, i);
        if (strcmp(heading, name) == 0)
            exact = exact == FM_NO_COLUMN ? i : FM_AMBIGUOUS_COLUMN;
        /* numpy.savetxt starts its header with "# ". */
        heading += i == 0 && strncmp(heading, "# ", 2) == 0 ? 2 : 0;
        if (is_like(fmr_trimmed(fmr_string(heading)), fmr_trimmed(fmr_string(name))))
            like = like == FM_NO_COLUMN ? i : FM_AMBIGUOUS_COLUMN;
    }
    return exact != FM_NO_COLUMN ? exact : like;
}

bool kept_cells_add(struct kept_cells *kept, const struct csv_record *record, const size_t *columns)
{
    for (size_t i = 0; i < kept->n_columns; i++) {
        fm_string cell = cell_text(record, columns[i]);
        size_t end = kept->size + 1 + cell.length + 1;
        if (end > kept->capacity) {
            char *text = realloc(kept->text, 2 * end);
            if (!text)
                return false;
            kept->text = text;
            kept->capacity = 2 * end;
        }
        kept->text[kept->size] = (char)record->is_quoted[columns[i]];
        memcpy(kept->text + kept->size + 1, cell.start, cell.length + 1);
        kept->size = end;
        kept->has_formula |= looks_like_formula(cell.start);
    }
    return true;
}

const char *kept_cells_next_heading(const struct kept_cells *kept, const char *cell)
{
    return (cell ? cell + strlen(cell) + 1 : kept->text) + 1;
}

void kept_cells_write_row(struct kept_cells *kept, struct csv_writer *writer)
{
    for (size_t i = 0; i < kept->n_columns; i++) {
        const char *cell = kept->text + kept->n_written;
        csv_write_copy(writer, cell + 1, *cell);
        kept->n_written += 1 + strlen(cell + 1) + 1;
    }
    if (kept->n_written == kept->size)
        kept->n_written = kept->size = 0;
}
