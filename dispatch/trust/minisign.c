/* The format is at https://jedisct1.github.io/minisign. */
#include "minisign.h"

#include <sodium.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_COMMENT_BYTES = 8192 }; /* minisign's own limit */

struct key {
    unsigned char form[2], id[8], bytes[crypto_sign_PUBLICKEYBYTES];
};

struct signature {
    unsigned char form[2], id[8], bytes[crypto_sign_BYTES];
};

/* Passes over blank lines, a byte-order mark and the untrusted comment. Gives "" at the end. */
static const char *next_line(char **rest)
{
    while (**rest) {
        char *line = *rest + (strncmp(*rest, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
        char *end = line + strcspn(line, "\r\n");
        *rest = end + (*end != '\0');
        *end = '\0';
        line += strspn(line, " \t");
        if (*line && strstr(line, "untrusted comment:") != line)
            return line;
    }
    return "";
}

static bool decode(const char *line, void *into, size_t size)
{
    size_t got = 0;
    return sodium_base642bin(into, size, line, strlen(line), " \t", &got, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           got == size;
}

const char *minisign_refusal(const void *bytes, size_t size, char *key, char *signature)
{
    static const char tag[] = "trusted comment: ";
    struct key signer;
    struct signature seal;
    unsigned char comment_seal[crypto_sign_BYTES], hash[crypto_generichash_BYTES_MAX];
    unsigned char commented[crypto_sign_BYTES + MOST_COMMENT_BYTES];
    if (sodium_init() < 0)
        return "libsodium cannot start";
    if (!decode(next_line(&key), &signer, sizeof signer) || *next_line(&key))
        return "the key file does not hold one minisign public key";
    bool has_seal = decode(next_line(&signature), &seal, sizeof seal);
    const char *comment = next_line(&signature);
    size_t length = strlen(comment) - strlen(tag);
    if (!has_seal || strstr(comment, tag) != comment || length > MOST_COMMENT_BYTES ||
        !decode(next_line(&signature), comment_seal, sizeof comment_seal))
        return "its .minisig file is not a minisign signature";
    if (memcmp(seal.id, signer.id, sizeof seal.id) != 0)
        return "it was signed with another key";
    if (memcmp(seal.form, "ED", 2) == 0) {
        crypto_generichash(hash, sizeof hash, bytes, size, NULL, 0);
        bytes = hash;
        size = sizeof hash;
    } else if (memcmp(seal.form, "Ed", 2) != 0) {
        return "its signature is of an unknown form";
    }
    if (crypto_sign_verify_detached(seal.bytes, bytes, size, signer.bytes) != 0)
        return "it does not match its signature";
    memcpy(commented, seal.bytes, sizeof seal.bytes);
    memcpy(commented + sizeof seal.bytes, comment + strlen(tag), length);
    if (crypto_sign_verify_detached(comment_seal, commented, sizeof seal.bytes + length,
                                    signer.bytes) != 0)
        return "the trusted comment of its signature was changed";
    return NULL;
}
