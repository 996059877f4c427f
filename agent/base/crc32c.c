#include "base/crc32c.h"

#define CASTAGNOLI 0x82f63b78U

uint32_t crc32c(uint32_t crc, const uint8_t *bytes, size_t size) {
    static uint32_t table[256];

    for (uint32_t byte = 0; !table[255]; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = (remainder >> 1) ^ (remainder & 1 ? CASTAGNOLI : 0);
        table[byte] = remainder;
    }
    for (size_t i = 0; i < size; i++)
        crc = (crc >> 8) ^ table[(crc ^ bytes[i]) & 0xff];
    return crc;
}
