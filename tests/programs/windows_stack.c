/* windows_stack ARCHIVE
 * Runs a model of four floats a row on a stack that behaves as that of Windows may: it grows only
 * when the page below its end is touched, and what lies under the stack pointer is overwritten
 * after each instruction. Prints the outputs. x86-64 only. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "fatmodel.h"

enum { PAGE = 4096, STACK_BYTES = 64 * PAGE, RED_ZONE = 128, TRAP_FLAG = 0x100 };

static fm_model *model;
static char *stack_end;
static const char *code;
static size_t code_size;
static volatile sig_atomic_t is_stepping;
static float outputs[4];
static fm_status status = FM_ERR_ARGUMENT;

static void grow_stack(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)context;
    if ((size_t)(stack_end - 1 - (char *)info->si_addr) >= PAGE)
        _exit(3);
    stack_end -= PAGE;
    mprotect(stack_end, PAGE, PROT_READ | PROT_WRITE);
}

static void after_instruction(int signal_number, siginfo_t *info, void *context)
{
    (void)signal_number, (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    char *top = (char *)registers[REG_RSP]; // NOLINT(performance-no-int-to-ptr)
    if ((size_t)registers[REG_RIP] - (size_t)code < code_size && top - RED_ZONE >= stack_end)
        memset(top - RED_ZONE, 0xa5, RED_ZONE);
    registers[REG_EFL] =
        is_stepping ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
}

static void call(void)
{
    static _Alignas(64) char scratch[1 << 16];
    static const float inputs[] = {1, 2, 3, 4};
    is_stepping = 1;
    raise(SIGTRAP);
    status =
        fm_run(model, (const void *[]){inputs}, (void *[]){outputs}, 1, scratch, sizeof scratch);
    is_stepping = 0;
}

static void handle(int signal_number, void (*handler)(int, siginfo_t *, void *))
{
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(signal_number, &action, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2 || fm_open(argv[1], NULL, &model, NULL) != FM_OK)
        return 2;
    code = fm_code(model, &code_size);
    static char handlers_stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = handlers_stack, .ss_size = sizeof handlers_stack}, NULL);
    handle(SIGSEGV, grow_stack);
    handle(SIGTRAP, after_instruction);

    char *stack = mmap(NULL, STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_end = stack + STACK_BYTES;
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    callee.uc_link = &caller;
    makecontext(&callee, call, 0);
    swapcontext(&caller, &callee);
    printf("%g %g %g %g\n", outputs[0], outputs[1], outputs[2], outputs[3]);
    return status != FM_OK;
}
