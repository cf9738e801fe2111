/* Replacing a file on Windows. */
#include <errno.h>
#include <windows.h>

#include "dispatch/support/system.h"

enum {
    LONGEST_PATH = 32768,
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
};

/* Ctrl-C arrives on a thread of its own. */
static SRWLOCK interrupts = SRWLOCK_INIT;

void system_hold_interrupts(void)
{
    AcquireSRWLockExclusive(&interrupts);
}

void system_allow_interrupts(void)
{
    ReleaseSRWLockExclusive(&interrupts);
}

/* The next handler ends the process, and until then nothing more is published. */
static BOOL WINAPI remove_pending(DWORD event)
{
    (void)event;
    system_hold_interrupts();
    output_remove_pending();
    return FALSE;
}

static bool fail_with_errno(void)
{
    DWORD cause = GetLastError();
    if (cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND)
        errno = ENOENT;
    else if (cause == ERROR_INVALID_NAME)
        errno = EINVAL;
    else if (cause == ERROR_FILENAME_EXCED_RANGE)
        errno = ENAMETOOLONG;
    else
        errno = cause == ERROR_DISK_FULL ? ENOSPC : EACCES;
    return false;
}

static HANDLE open_to_ask(const char *path)
{
    return CreateFileA(path, 0, SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
}

/* Such as NUL, CON or a named pipe. */
static bool is_device(const char *path)
{
    char full[MAX_PATH] = "";
    return GetFullPathNameA(path, sizeof full, full, NULL) && strncmp(full, "\\\\.\\", 4) == 0;
}

/* The whole path, with links followed if the file exists. */
static char *resolve(const char *path)
{
    char full[LONGEST_PATH];
    HANDLE handle = open_to_ask(path);
    DWORD length = 0;
    if (handle != INVALID_HANDLE_VALUE) {
        length = GetFinalPathNameByHandleA(handle, full, sizeof full, 0);
        CloseHandle(handle);
    }
    if (length == 0)
        length = GetFullPathNameA(path, sizeof full, full, NULL);
    errno = length ? ENAMETOOLONG : ENOENT;
    return length > 0 && length < sizeof full ? strdup(full) : NULL;
}

/* It is shared for deleting, so that Ctrl-C can remove it while it is open. */
static HANDLE create_temporary(struct output_file *file)
{
    int folder = (int)(strrchr(file->destination, '\\') - file->destination);
    for (unsigned number = GetCurrentProcessId();; number++) {
        char *name = NULL;
        if (asprintf(&name, "%.*s\\.fatmodel-%x", folder, file->destination, number) < 0)
            return INVALID_HANDLE_VALUE;
        HANDLE handle = CreateFileA(name, GENERIC_WRITE, SHARE_ALL, NULL, CREATE_NEW, 0, NULL);
        if (handle != INVALID_HANDLE_VALUE) {
            output_remember(file, name);
            return handle;
        }
        bool is_taken = GetLastError() == ERROR_FILE_EXISTS || fail_with_errno();
        free(name);
        if (!is_taken)
            return INVALID_HANDLE_VALUE;
    }
}

static FILE *stream_of(int descriptor)
{
    return descriptor < 0 ? NULL : _fdopen(descriptor, "wb");
}

FILE *system_open_output(struct output_file *file, const char *path, enum output_kind kind)
{
    (void)kind; /* Windows replaces no file that is write-protected */
    if (output_is_stdout(path))
        return stream_of(_dup(_fileno(stdout)));
    if (is_device(path))
        return fopen(path, "wb");
    DWORD attributes = GetFileAttributesA(path);
    if (attributes != INVALID_FILE_ATTRIBUTES &&
        attributes & (FILE_ATTRIBUTE_DIRECTORY | FILE_ATTRIBUTE_READONLY)) {
        errno = attributes & FILE_ATTRIBUTE_DIRECTORY ? EISDIR : EACCES;
        return NULL;
    }
    if (!(file->destination = resolve(path)))
        return NULL;
    SetConsoleCtrlHandler(remove_pending, TRUE);
    system_hold_interrupts();
    HANDLE handle = create_temporary(file);
    system_allow_interrupts();
    return handle == INVALID_HANDLE_VALUE ? NULL : stream_of(_open_osfhandle((intptr_t)handle, 0));
}

bool system_replace(const char *temporary, const char *destination)
{
    return MoveFileExA(temporary, destination, MOVEFILE_REPLACE_EXISTING) || fail_with_errno();
}

bool system_is_named_pipe(const char *path)
{
    static const char folder[] = "\\\\.\\pipe\\";
    return _strnicmp(path, folder, sizeof folder - 1) == 0;
}

bool output_is_stdout(const char *path)
{
    return strcmp(path, "-") == 0;
}

static bool identify(HANDLE handle, BY_HANDLE_FILE_INFORMATION *status)
{
    return GetFileType(handle) == FILE_TYPE_DISK && GetFileInformationByHandle(handle, status);
}

static bool identify_path(const char *path, BY_HANDLE_FILE_INFORMATION *status)
{
    HANDLE handle = is_device(path) ? INVALID_HANDLE_VALUE : open_to_ask(path);
    if (handle == INVALID_HANDLE_VALUE)
        return false;
    bool known = identify(handle, status);
    CloseHandle(handle);
    return known;
}

bool output_would_replace(const char *path, const char *input)
{
    BY_HANDLE_FILE_INFORMATION a, b;
    bool exists = output_is_stdout(path) ? identify(GetStdHandle(STD_OUTPUT_HANDLE), &a)
                                         : identify_path(path, &a);
    return exists && identify_path(input, &b) && a.dwVolumeSerialNumber == b.dwVolumeSerialNumber &&
           a.nFileIndexHigh == b.nFileIndexHigh && a.nFileIndexLow == b.nFileIndexLow;
}
