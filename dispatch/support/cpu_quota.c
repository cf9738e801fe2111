#include "dispatch/support/cpu_quota.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 4096 };

static FILE *open_in(const char *folder, const char *name)
{
    char path[LINE_BYTES];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length > 0 && length < LINE_BYTES ? fopen(path, "r") : NULL;
}

/* A file's first two numbers; 0 for "max", or where there is none. */
static void read_numbers(const char *folder, const char *name, long long numbers[static 2])
{
    char text[64] = "", *end = NULL;
    FILE *file = open_in(folder, name);
    if (file && !fgets(text, sizeof text, file))
        *text = '\0';
    if (file)
        (void)fclose(file);
    numbers[0] = strtoll(text, &end, 10);
    numbers[1] = strtoll(end, NULL, 10);
}

static size_t quota_of(const char *folder, bool is_v2)
{
    long long numbers[3]; /* the quota and its period */
    read_numbers(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    if (!is_v2)
        read_numbers(folder, "cpu.cfs_period_us", numbers + 1);
    return numbers[0] > 0 && numbers[1] > 0 ? (size_t)((numbers[0] - 1) / numbers[1] + 1) : 0;
}

static size_t tighter(size_t a, size_t b)
{
    return a == 0 || (b != 0 && b < a) ? b : a;
}

static bool lists_cpu(const char *list)
{
    for (const char *at = list; (at = strstr(at, "cpu")); at++)
        if ((at == list || strchr(", ", at[-1])) && strchr(",\n", at[3]))
            return true;
    return false;
}

/* A line is "4:cpu,cpuacct:/group" in version 1, and "0::/group" in version 2. */
static void find_group(const char *root, bool is_v2, char group[static LINE_BYTES])
{
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file)
        return;
    for (char line[LINE_BYTES]; fgets(line, sizeof line, file);) {
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        if (is_v2 ? !*controllers : lists_cpu(controllers))
            (void)snprintf(group, LINE_BYTES, "%.*s", (int)strcspn(path, "\n"), path);
    }
    (void)fclose(file);
}

/* The mount shows the part of the hierarchy below `top`, often only the container's own group. */
static size_t quota_in_mount(const char *root, const char *top, const char *mount, bool is_v2)
{
    char group[LINE_BYTES] = "", folder[3 * LINE_BYTES];
    find_group(root, is_v2, group);
    size_t hidden = strcmp(top, "/") == 0 ? 0 : strlen(top), quota = 0;
    const char *below = strncmp(group, top, hidden) == 0 ? group + hidden : "";
    if (snprintf(folder, sizeof folder, "%s%s%s/", root, mount, below) >= LINE_BYTES)
        return 0;
    char *start = folder + strlen(root) + strlen(mount);
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        quota = tighter(quota, quota_of(folder, is_v2));
    }
    return quota;
}

size_t cpu_quota(const char *root)
{
    FILE *file = open_in(root, "proc/self/mountinfo");
    if (!file)
        return 0;
    size_t quota = 0;
    for (char line[LINE_BYTES], top[1024], mount[1024]; fgets(line, sizeof line, file);) {
        const char *v1 = strstr(line, " - cgroup ");
        if ((v1 ? lists_cpu(v1) : strstr(line, " - cgroup2 ") != NULL) &&
            sscanf(line, "%*s %*s %*s %1023s %1023s", top, mount) == 2)
            quota = tighter(quota, quota_in_mount(root, top, mount, !v1));
    }
    (void)fclose(file);
    return quota;
}
