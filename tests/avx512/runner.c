/* Runs on the bare emulated machine: makes each call of a job, and prints what it wrote. */
#include "fatmodel_abi.h"

enum { DEBUG_PORT = 0xe9, JOB_ADDRESS = 0x200000, SECTOR_BYTES = 512 };
enum { DISK_DATA = 0x1f0, DISK_COUNT = 0x1f2, DISK_SECTOR, DISK_COMMAND = 0x1f7 };
enum { DISK_READ = 0x20, DISK_BUSY = 0x80, DISK_READY = 0x08 };

/* A call without an entry ends the list. */
struct call {
    fm_entry *entry;
    const unsigned char *written; /* all outputs */
    size_t written_size;
    union {
        struct fm_call arguments;
        unsigned char room[256]; /* so that members appended to the call are zero */
    };
};

/* The start of the disk. */
struct job {
    size_t n_sectors;
    struct call calls[];
};

static void put(uint16_t port, uint32_t byte)
{
    __asm__ volatile("outb %b0, %1" : : "a"(byte), "Nd"(port));
}

static uint8_t get(uint16_t port)
{
    uint8_t byte;
    __asm__ volatile("inb %1, %0" : "=a"(byte) : "Nd"(port));
    return byte;
}

static void print(char letter)
{
    put(DEBUG_PORT, (uint8_t)letter);
}

static void read_sector(uint32_t sector, void *place)
{
    put(DISK_COUNT, 1);
    for (uint16_t i = 0; i < 4; i++)
        put(DISK_SECTOR + i, (sector | 0xe0000000) >> 8 * i);
    put(DISK_COMMAND, DISK_READ);
    while ((get(DISK_COMMAND) & (DISK_BUSY | DISK_READY)) != DISK_READY) {
    }
    size_t words = SECTOR_BYTES / 4;
    __asm__ volatile("rep insl" : "+D"(place), "+c"(words) : "d"(DISK_DATA) : "memory");
}

__attribute__((section(".text.first"))) void run_job(void);

void run_job(void)
{
    struct job *job = (struct job *)JOB_ADDRESS; // NOLINT(performance-no-int-to-ptr)
    for (uint32_t sector = 0; sector == 0 || sector < job->n_sectors; sector++)
        read_sector(sector, (char *)job + (size_t)sector * SECTOR_BYTES);
    for (const struct call *call = job->calls; call->entry; call++) {
        if (call->entry(&call->arguments) != 0)
            return;
        print('\n');
        print('=');
        for (size_t i = 0; i < call->written_size; i++) {
            print("0123456789abcdef"[call->written[i] >> 4]);
            print("0123456789abcdef"[call->written[i] & 15]);
        }
        print('\n');
    }
}
