/* The CPU quota, on copies of the files that Linux shows in a container. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "dispatch/support/cpu_quota.h"
#include "tests/support/test.h"

#define MOUNTS "proc/self/mountinfo"
#define GROUPS "proc/self/cgroup"
#define V2_MOUNT "30 24 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw\n"
#define QUOTA_WITH(...) quota_with((const char *const[]){__VA_ARGS__, NULL})

static void write_file(const char *root, const char *name, const char *text)
{
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    FILE *file = fopen(path, "w");
    REQUIRE(file, "cannot write %s", path);
    (void)fputs(text, file);
    (void)fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* `files` has each file's name and then its text. */
static size_t quota_with(const char *const *files)
{
    char root[] = "/tmp/fatmodel-quota-XXXXXX";
    if (!mkdtemp(root))
        return SIZE_MAX;
    for (; *files; files += 2)
        write_file(root, files[0], files[1]);
    size_t quota = cpu_quota(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return quota;
}

TEST(version_2_rounds_up)
{
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT, GROUPS, "0::/\n", "cg/cpu.max", "25000 100000\n") == 1);
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT, GROUPS, "0::/\n", "cg/cpu.max", "200000 100000\n") == 2);
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT, GROUPS, "0::/\n", "cg/cpu.max", "250000 100000\n") == 3);
}

TEST(the_tightest_group_above_counts)
{
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT, GROUPS, "0::/pod/task/app\n", "cg/pod/cpu.max",
                         "800000 100000\n", "cg/pod/task/cpu.max", "200000 50000\n",
                         "cg/pod/task/app/cpu.max", "max 100000\n", "cg/other/cpu.max",
                         "1000 100000\n") == 4);
}

TEST(version_1_mounts_the_containers_own_group)
{
    const char *mounts = "31 24 0:27 /ecs/a /set ro - cgroup cgroup rw,cpuset\n"
                         "32 24 0:28 /ecs/a /cpu ro - cgroup cgroup rw,cpu,cpuacct\n";
    CU_ASSERT(QUOTA_WITH(MOUNTS, mounts, GROUPS, "5:cpu,cpuacct:/ecs/a\n4:cpuset:/other\n",
                         "cpu/cpu.cfs_quota_us", "150000\n", "cpu/cpu.cfs_period_us",
                         "100000\n") == 2);
}

TEST(no_limit_or_no_files_is_no_quota)
{
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT, GROUPS, "0::/\n", "cg/cpu.max", "max 100000\n") == 0);
    CU_ASSERT(QUOTA_WITH(MOUNTS, "32 24 0:28 / /cpu ro - cgroup cgroup rw,cpu\n", GROUPS,
                         "5:cpu:/\n", "cpu/cpu.cfs_quota_us", "-1\n", "cpu/cpu.cfs_period_us",
                         "100000\n") == 0);
    CU_ASSERT(QUOTA_WITH(MOUNTS, V2_MOUNT) == 0);
    CU_ASSERT(QUOTA_WITH("other", "") == 0);
}
