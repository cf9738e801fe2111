#include "dispatch/cli/perf_map.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "dispatch/cli/cli.h"

/* The variant is about to be run, so its tables are trusted as its code is. */
static void list_functions(FILE *out, const char *code)
{
    const Elf64_Ehdr *header = (const void *)code;
    const Elf64_Shdr *sections = (const void *)(code + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *symbols = (const void *)(code + table->sh_offset);
        const char *names = code + sections[table->sh_link].sh_offset;
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC)
                fprintf(out, "%" PRIxPTR " %" PRIx64 " %s\n",
                        (uintptr_t)(code + symbols[i].st_value), symbols[i].st_size,
                        names + symbols[i].st_name);
    }
}

bool write_perf_map(const fm_model *model)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    FILE *out = fopen(path, "wx"); /* never through a link that someone left in /tmp */
    if (out)
        list_functions(out, fm_code(model, NULL));
    if (out && fclose(out) == 0)
        return true;
    cli_error("cannot write %s: %s", path, strerror(errno));
    return false;
}
