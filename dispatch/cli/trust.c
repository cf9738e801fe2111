#include "dispatch/cli/trust.h"

#include "dispatch/cli/cli.h"

#ifdef CLI_HAS_SODIUM
#include <errno.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>

#include "dispatch/trust/minisign.h"

enum { TEXT_BYTES = 16384 }; /* minisign's comments take at most 9 KiB */

static int read_text(const char *what, const char *path, char *text)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_fail("cannot read the %s %s: %s", what, path, strerror(errno));
    size_t size = fread(text, 1, TEXT_BYTES, file);
    const char *cause = ferror(file) ? strerror(errno) : NULL;
    fclose(file);
    if (cause || size == TEXT_BYTES)
        return cli_fail("cannot read the %s %s: %s", what, path, cause ? cause : "it is too long");
    text[size] = '\0';
    return CLI_DONE;
}

static int check_signature(const char *key_path, const char *path, const void *bytes, size_t size)
{
    char key[TEXT_BYTES], signature[TEXT_BYTES], name[PATH_MAX + sizeof ".minisig"];
    snprintf(name, sizeof name, "%s.minisig", path);
    if (read_text("public key", key_path, key) != CLI_DONE ||
        read_text("signature", name, signature) != CLI_DONE)
        return CLI_FAILED;
    const char *refusal = minisign_refusal(bytes, size, key, signature);
    return refusal ? cli_fail("%s is refused under %s: %s", path, key_path, refusal) : CLI_DONE;
}

static int check_hash(const char *hex, const char *path, const void *bytes, size_t size)
{
    unsigned char want[crypto_hash_sha256_BYTES], got[sizeof want];
    char text[2 * sizeof got + 1];
    size_t length = 0;
    if (sodium_hex2bin(want, sizeof want, hex, strlen(hex), " \t\r\n", &length, NULL) != 0 ||
        length != sizeof want) {
        cli_error("--sha256 takes 64 hexadecimal digits, not '%s'", hex);
        return CLI_USAGE;
    }
    crypto_hash_sha256(got, bytes, size);
    if (memcmp(got, want, sizeof got) == 0)
        return CLI_DONE;
    return cli_fail("%s: its SHA-256 is %s, not %s", path,
                    sodium_bin2hex(text, sizeof text, got, sizeof got), hex);
}

int trust_read(const struct trust *trust, const char *path, struct mapping *copy, size_t *size)
{
    struct storage storage = {.file = NO_FILE};
    fm_error error = {.size = sizeof error};
    bool read = fmi_open_file(path, &storage.file, &storage.size, &error) == FM_OK &&
                fmi_map(&storage, 0, storage.size, FM_MAP_SNAPSHOT, copy, &error) == FM_OK;
    if (storage.file != NO_FILE)
        fmi_close_file(storage.file);
    if (!read)
        return cli_fail("%s: %s", path, error.message);
    *size = storage.size;
    int status = trust->sha256 ? check_hash(trust->sha256, path, copy->bytes, *size) : CLI_DONE;
    if (status == CLI_DONE && trust->key_path)
        status = check_signature(trust->key_path, path, copy->bytes, *size);
    return status;
}
#else
int trust_read(const struct trust *trust, const char *path, struct mapping *copy, size_t *size)
{
    (void)copy, (void)size;
    return cli_fail("%s: this build has no libsodium, so it cannot check %s; use Python's "
                    "fatmodel.load, or the command of the full wheel or of `make runtime`",
                    path, trust->sha256 ? "--sha256" : "--public-key");
}
#endif
