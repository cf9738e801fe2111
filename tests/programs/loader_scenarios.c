/* loader_scenarios SCENARIO ARCHIVE snapshot|shared
 * Uses a forest through the C API under some hardship, then prints the variant and the mode.
 * tests/e2e/test_loader.py builds it for each kind of host. It is linked with --wrap, so that it
 * sees the loader's requests to the system and can refuse them. */
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fatmodel.h"
#include "fatmodel_float_mode.h"

enum { N_ROWS = 600, N_THREADS = 8, SKIPPED = 77, SET_MDWE = 65, MDWE_REFUSE_EXEC_GAIN = 1 };

#define EXPECT(condition) ((condition) ? (void)0 : give_up(__LINE__, #condition))

static void give_up(int line, const char *condition)
{
    fprintf(stderr, "line %d: not true: %s\n", line, condition);
    exit(1);
}

static const char *path;
static fm_options options = {.size = sizeof options};
static fm_model *model;
static double *rows, *answers;
static size_t answers_size;

/* The request with this number fails; 0 refuses none. */
static atomic_long doomed_request, n_requests, n_file_mappings;

static bool is_doomed(void)
{
    if (++n_requests != doomed_request)
        return false;
    errno = ENOMEM;
    return true;
}

void *__real_malloc(size_t size), *__wrap_malloc(size_t size);
void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset);
int __real_mprotect(void *at, size_t size, int protection);
int __wrap_mprotect(void *at, size_t size, int protection);

void *__wrap_malloc(size_t size)
{
    return is_doomed() ? NULL : __real_malloc(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_doomed() ? NULL : __real_calloc(count, size);
}

/* QEMU does not enforce its page size, so that is done here. */
static void check_pages(uintptr_t address, off_t offset, int protection)
{
    EXPECT(address % getauxval(AT_PAGESZ) == 0 && (uintptr_t)offset % getauxval(AT_PAGESZ) == 0);
    EXPECT(!(protection & PROT_WRITE && protection & PROT_EXEC));
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
    void *pages = is_doomed() ? MAP_FAILED : __real_mmap(at, size, protection, flags, fd, offset);
    check_pages(pages == MAP_FAILED ? 0 : (uintptr_t)pages, offset, protection);
    n_file_mappings += fd >= 0;
    return pages;
}

int __wrap_mprotect(void *at, size_t size, int protection)
{
    check_pages((uintptr_t)at, 0, protection);
    return is_doomed() ? -1 : __real_mprotect(at, size, protection);
}

static fm_model *open_model(void)
{
    fm_model *opened = NULL;
    fm_error error = {.size = sizeof error};
    if (fm_open(path, &options, &opened, &error) != FM_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    return opened;
}

/* Scores the first row alone and the rest together, since they take different kernels. */
static void predict_into(const fm_model *m, double *out, void *scratch)
{
    size_t size = fm_scratch_size(m);
    EXPECT(fm_predict_f64(m, rows, 1, out, 0, scratch, size) == FM_OK);
    EXPECT(fm_predict_f64(m, rows + fm_n_features(m), N_ROWS - 1, out + fm_n_outputs(m, 0), 0,
                          scratch, size) == FM_OK);
}

static double *predict(const fm_model *m)
{
    double *out = malloc(answers_size);
    void *scratch = aligned_alloc(64, fm_scratch_size(m));
    predict_into(m, out, scratch);
    free(scratch);
    return out;
}

static void check_answers(const fm_model *m)
{
    double *out = predict(m);
    EXPECT(memcmp((void *)out, (void *)answers, answers_size) == 0);
    free(out);
}

static void start(void)
{
    static const double values[] = {0, 1e-310, -1e-310, 0.3, 1, 2, 5.5, 17, 60, -4, NAN};
    model = open_model();
    size_t count = N_ROWS * fm_n_features(model);
    rows = malloc(count * sizeof *rows);
    for (size_t i = 0; i < count; i++)
        rows[i] = values[(i * 2654435761U >> 7) % (sizeof values / sizeof *values)];
    answers_size = N_ROWS * fm_n_outputs(model, 0) * sizeof *answers;
    answers = predict(model);
}

static void *share_the_model(void *unused)
{
    for (int round = 0; round < 20; round++) {
        fm_model *own = open_model();
        check_answers(model);
        check_answers(own);
        fm_close(own);
    }
    return unused;
}

static void threads(void)
{
    pthread_t ids[N_THREADS];
    start();
    for (int i = 0; i < N_THREADS; i++)
        EXPECT(pthread_create(&ids[i], NULL, share_the_model, NULL) == 0);
    for (int i = 0; i < N_THREADS; i++)
        pthread_join(ids[i], NULL);
}

static void wait_for_success(pid_t child)
{
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

static void forks(void)
{
    pthread_t busy;
    threads();
    EXPECT(pthread_create(&busy, NULL, share_the_model, NULL) == 0);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        share_the_model(NULL);
        _exit(0);
    }
    pthread_join(busy, NULL);
    wait_for_success(child);
}

struct holdings {
    size_t heap, pages, first_free_descriptor;
};

static struct holdings holdings(void)
{
    char text[128] = "";
    int fd = open("/proc/self/statm", O_RDONLY);
    EXPECT(read(fd, text, sizeof text - 1) > 0 && close(fd) == 0);
    return (struct holdings){mallinfo2().uordblks, strtoul(text, NULL, 10), (size_t)fd};
}

/* The allocator keeps a few freed blocks for reuse, so the first rounds only warm it up. */
static void expect_no_leak(void (*round)(void), long n_rounds)
{
    for (int i = 0; i < 20; i++)
        round();
    struct holdings before = holdings();
    for (long i = 0; i < n_rounds; i++)
        round();
    struct holdings after = holdings();
    EXPECT(memcmp(&before, &after, sizeof before) == 0);
}

static void open_and_close(void)
{
    fm_close(open_model());
}

static void leaks(void)
{
    start();
    expect_no_leak(open_and_close, 50000);
}

static void refuse_each_request(void)
{
    fm_model *opened = NULL;
    long n_refused = 0;
    options.keep_archive ^= 1;
    while (!opened) {
        doomed_request = n_requests + ++n_refused;
        fm_status status = fm_open(path, &options, &opened, NULL);
        EXPECT(status == (opened ? FM_OK : FM_ERR_MEMORY));
    }
    doomed_request = 0;
    EXPECT(n_refused > 5);
    fm_close(opened);
}

static void no_memory(void)
{
    start();
    expect_no_leak(refuse_each_request, 20);
}

static void float_modes(void)
{
#ifdef __aarch64__
    const uint64_t flush_to_zero = 1 << 24, status_flags = 0;
#else
    const uint64_t flush_to_zero = 0x8040, status_flags = 0x3f;
#endif
    const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    start();
    for (int i = 0; i < 8; i++) {
        set_float_mode(FLOAT_MODE_DEFAULT | (i % 2 ? flush_to_zero : 0));
        fesetround(roundings[i / 2]);
        uint64_t before = get_float_mode();
        check_answers(model);
        EXPECT(((get_float_mode() ^ before) & ~status_flags) == 0);
    }
}

static void pages(void)
{
    start();
    EXPECT(n_file_mappings == (options.mode == FM_MAP_SHARED ? 2 : 0));
    EXPECT((uintptr_t)fm_code(model, NULL) % getauxval(AT_PAGESZ) == 0);
}

static void no_written_code(void)
{
    start();
    fm_close(model);
    if (prctl(SET_MDWE, MDWE_REFUSE_EXEC_GAIN, 0L, 0L, 0L) != 0)
        exit(SKIPPED);
    model = open_model();
    check_answers(model);
}

/* In strict mode, any system call but read, write and exit kills the process. */
static void no_system_calls(void)
{
    start();
    double *out = malloc(answers_size);
    void *scratch = aligned_alloc(64, fm_scratch_size(model));
    long requests = n_requests;
    pid_t child = fork();
    if (child == 0) {
        if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0L, 0L, 0L) != 0)
            _exit(SKIPPED);
        predict_into(model, out, scratch);
        syscall(SYS_exit,
                n_requests != requests || memcmp((void *)out, (void *)answers, answers_size) != 0);
    }
    int status = -1;
    EXPECT(waitpid(child, &status, 0) == child);
    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        exit(SKIPPED);
    EXPECT(status == 0);
    free(scratch);
    free(out);
}

/* Predicts until standard input ends, while the test changes the file. */
static void outlive(void)
{
    char byte;
    start();
    puts("open");
    fflush(stdout);
    fcntl(STDIN_FILENO, F_SETFL, O_NONBLOCK);
    while (read(STDIN_FILENO, &byte, 1) != 0)
        check_answers(model);
    check_answers(model);
}

/* For a wide forest whose answer depends on its last feature. Untouched pages cost nothing. */
static void huge_table(void)
{
    model = open_model();
    size_t width = fm_n_features(model), count = ((size_t)1 << 32) / width + 700;
    float *table = mmap(NULL, count * width * sizeof *table, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (table == MAP_FAILED)
        exit(SKIPPED);
    madvise(table, count * width * sizeof *table, MADV_NOHUGEPAGE);
    double *out = malloc(count * sizeof *out);
    void *scratch = aligned_alloc(64, fm_scratch_size(model));
    table[(count - 1) * width - 1] = 1;
    EXPECT(fm_predict_f32(model, table, count, out, FM_PREDICT_RAW, scratch,
                          fm_scratch_size(model)) == FM_OK);
    for (size_t row = 0; row < count; row++)
        EXPECT((out[row] != out[0]) == (row == count - 2));
    free(scratch);
    free(out);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        {"plain", start},
        {"threads", threads},
        {"forks", forks},
        {"leaks", leaks},
        {"no-memory", no_memory},
        {"float-modes", float_modes},
        {"pages", pages},
        {"no-written-code", no_written_code},
        {"no-system-calls", no_system_calls},
        {"outlive", outlive},
        {"huge-table", huge_table},
    };
    EXPECT(argc == 4);
    path = argv[2];
    options.mode = strcmp(argv[3], "shared") == 0 ? FM_MAP_SHARED : FM_MAP_SNAPSHOT;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    EXPECT(model);
    printf("%s %s\n", fm_variant(model), fm_mode(model) == FM_MAP_SHARED ? "shared" : "snapshot");
    fm_close(model);
    return 0;
}
