#include <elf.h>
#include <string.h>

#include "pack/audit/audit.h"
#include "pack/codegen/compile.h"

/* The file comes from our own run of the linker, so its tables are trusted to be whole. */
struct elf {
    const unsigned char *bytes;
    const Elf64_Ehdr *header;
    const Elf64_Shdr *sections;
};

struct symbols {
    const Elf64_Sym *at;
    size_t count;
    const char *names;
};

static const char *section_name(const struct elf *elf, const Elf64_Shdr *section)
{
    size_t names = elf->sections[elf->header->e_shstrndx].sh_offset;
    return (const char *)elf->bytes + names + section->sh_name;
}

static struct symbols symbols_of(const struct elf *elf, uint32_t type)
{
    for (const Elf64_Shdr *s = elf->sections; s < elf->sections + elf->header->e_shnum; s++)
        if (s->sh_type == type)
            return (struct symbols){(const Elf64_Sym *)(elf->bytes + s->sh_offset),
                                    s->sh_size / sizeof(Elf64_Sym),
                                    (const char *)elf->bytes + elf->sections[s->sh_link].sh_offset};
    return (struct symbols){0};
}

static const char *function_at(const struct elf *elf, const Elf64_Shdr *section, uint64_t address)
{
    struct symbols symbols = symbols_of(elf, SHT_SYMTAB);
    for (size_t i = 0; i < symbols.count; i++)
        if (symbols.at[i].st_shndx == section - elf->sections &&
            address - symbols.at[i].st_value < symbols.at[i].st_size)
            return symbols.names + symbols.at[i].st_name;
    return "code without a name";
}

static bool audit_symbols(const struct elf *elf, struct findings *found, struct error *error)
{
    bool has_entry = false;
    struct symbols symbols = symbols_of(elf, SHT_DYNSYM);
    for (size_t i = 1; i < symbols.count; i++) {
        const Elf64_Sym *symbol = &symbols.at[i];
        const char *name = symbols.names + symbol->st_name;
        if (symbol->st_shndx == SHN_UNDEF)
            return fail(error, "it imports %s", name);
        if (symbol->st_shndx >= elf->header->e_shnum ||
            !(elf->sections[symbol->st_shndx].sh_flags & SHF_EXECINSTR))
            continue;
        for (enum fm_entry_id entry = 0; entry < FM_N_ENTRIES; entry++) {
            if (!strcmp(name, entry_symbol(entry))) {
                found->entries[entry] = symbol->st_value;
                has_entry = true;
            }
        }
    }
    return has_entry || fail(error, "it has no entry");
}

static bool audit_segments(const struct elf *elf, struct error *error)
{
    const Elf64_Phdr *segments = (const Elf64_Phdr *)(elf->bytes + elf->header->e_phoff);
    for (const Elf64_Phdr *s = segments; s < segments + elf->header->e_phnum; s++) {
        if (s->p_flags & PF_W && s->p_flags & PF_X)
            return fail(error, "it has a writable and executable segment");
        if (s->p_type == PT_TLS)
            return fail(error, "it has thread-local data");
        if (s->p_type != PT_LOAD)
            continue;
        if (s->p_flags & PF_W)
            return fail(error, "it has writable data");
        if (s->p_vaddr != s->p_offset || s->p_memsz != s->p_filesz)
            return fail(error, "a segment does not lie in memory as it does in the file");
    }
    return true;
}

static bool audit_relocations(const struct elf *elf, struct error *error)
{
    for (const Elf64_Shdr *s = elf->sections; s < elf->sections + elf->header->e_shnum; s++)
        if ((s->sh_type == SHT_RELA || s->sh_type == SHT_REL || s->sh_type == SHT_RELR) &&
            s->sh_size)
            return fail(error, "it has relocations (%s), as a table of addresses needs",
                        section_name(elf, s));
    return true;
}

/* Sections rather than the segment, which also holds constants. `only` is a name or NULL. */
static bool audit_instructions(const struct elf *elf, const struct variant *variant,
                               const char *only, struct findings *found, struct error *error)
{
    for (const Elf64_Shdr *s = elf->sections; s < elf->sections + elf->header->e_shnum; s++) {
        if (!(s->sh_flags & SHF_EXECINSTR) || (only && strcmp(only, section_name(elf, s)) != 0))
            continue;
        struct bytes text = {elf->bytes + s->sh_offset, s->sh_size};
        if (!(variant->arch == TARGET_X86_64 ? audit_x86 : audit_arm)(variant, text, found, error))
            return fail_in(error,
                           "in %s, at 0x%zx: ", function_at(elf, s, s->sh_addr + found->offset),
                           s->sh_addr + found->offset);
    }
    return true;
}

static bool open_elf(const struct variant *variant, struct bytes code, struct elf *elf,
                     struct error *error)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)code.data;
    if (code.size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_machine != (variant->arch == TARGET_X86_64 ? EM_X86_64 : EM_AARCH64) ||
        header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) > code.size)
        return fail(error, "it is not a whole ELF file for %s", variant->target.triple);
    *elf = (struct elf){code.data, header, (const Elf64_Shdr *)(code.data + header->e_shoff)};
    return true;
}

bool audit_variant(const struct variant *variant, struct bytes code, struct findings *found,
                   struct error *error)
{
    struct elf elf;
    *found = (struct findings){0};
    return open_elf(variant, code, &elf, error) && audit_symbols(&elf, found, error) &&
           audit_relocations(&elf, error) && audit_segments(&elf, error) &&
           audit_instructions(&elf, variant, NULL, found, error);
}

bool audit_section(const struct variant *variant, struct bytes object, const char *name,
                   struct error *error)
{
    struct elf elf;
    return open_elf(variant, object, &elf, error) &&
           audit_instructions(&elf, variant, name, &(struct findings){0}, error);
}
