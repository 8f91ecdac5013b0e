/* XXH64 with seed 0, from its specification. */
#include "recorder.h"

#include <string.h>

static const uint64_t P1 = 0x9E3779B185EBCA87, P2 = 0xC2B2AE3D27D4EB4F, P3 = 0x165667B19E3779F9,
                      P4 = 0x85EBCA77C2B2AE63, P5 = 0x27D4EB2F165667C5;

static uint64_t rotated(uint64_t value, int bits) { return value << bits | value >> (64 - bits); }

static uint64_t mixed(uint64_t sum, uint64_t word) { return rotated(sum + word * P2, 31) * P1; }

static uint64_t take(const unsigned char **next, size_t size) {
    uint64_t value = 0;
    memcpy(&value, *next, size);
    *next += size;
    return value;
}

uint64_t checksum(const void *data, size_t length) {
    const unsigned char *next = data, *end = next + length;
    uint64_t hash = P5;
    if (length >= 32) {
        uint64_t a = P1 + P2, b = P2, c = 0, d = -P1;
        while (end - next >= 32) {
            a = mixed(a, take(&next, 8));
            b = mixed(b, take(&next, 8));
            c = mixed(c, take(&next, 8));
            d = mixed(d, take(&next, 8));
        }
        uint64_t lanes[] = {a, b, c, d};
        hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
        for (int i = 0; i < 4; i++)
            hash = (hash ^ mixed(0, lanes[i])) * P1 + P4;
    }
    hash += length;
    while (end - next >= 8)
        hash = rotated(hash ^ mixed(0, take(&next, 8)), 27) * P1 + P4;
    if (end - next >= 4)
        hash = rotated(hash ^ take(&next, 4) * P1, 23) * P2 + P3;
    while (next < end)
        hash = rotated(hash ^ *next++ * P5, 11) * P1;
    hash = (hash ^ hash >> 33) * P2;
    hash = (hash ^ hash >> 29) * P3;
    return hash ^ hash >> 32;
}
