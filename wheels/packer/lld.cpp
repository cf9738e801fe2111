// lld has no C interface. This is all of it that the packer needs.
#include <lld/Common/Driver.h>

LLD_HAS_DRIVER(elf)

extern "C" int run_lld(char **arguments)
{
    char **end = arguments;
    while (*end)
        end++;
    std::vector<const char *> words(arguments, end);
    bool linked = lld::elf::link(words, llvm::outs(), llvm::errs(), false, false);
    llvm::outs().flush();
    return !linked;
}
