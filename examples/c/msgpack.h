/* The part of msgpack that an agent needs, on buffers that the caller owns. */
#ifndef MSGPACK_H
#define MSGPACK_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    MSGPACK_INVALID,
    MSGPACK_SCALAR,
    MSGPACK_BYTES,
    MSGPACK_ARRAY,
    MSGPACK_MAP
} msgpack_kind;

/* One value. Nil and false have the number 0, and strings are bytes. */
typedef struct {
    msgpack_kind kind;
    uint64_t integer;       /* a scalar's value if it is unsigned; otherwise the length */
    double real;            /* a scalar's value */
    const uint8_t *content; /* the first byte after the header */
    const uint8_t *end;     /* of the buffer */
} msgpack_value;

/* Parse the header of the value at `start`. Negative integers are not decoded. */
static inline msgpack_value msgpack_parse_value(const uint8_t *start, const uint8_t *end) {
    const msgpack_value invalid = {.kind = MSGPACK_INVALID};
    if (start >= end) return invalid;
    uint8_t marker = *start++;
    msgpack_value value = {.kind = MSGPACK_SCALAR, .end = end};
    int field_size = 0; /* of the big-endian number that follows the marker */
    if (marker <= 0x7f) { /* fixint */
        value.integer = marker;
    } else if (marker <= 0x9f) { /* fixmap, fixarray */
        value.kind = marker <= 0x8f ? MSGPACK_MAP : MSGPACK_ARRAY;
        value.integer = marker & 0x0f;
    } else if (marker <= 0xbf) { /* fixstr */
        value.kind = MSGPACK_BYTES;
        value.integer = marker & 0x1f;
    } else if (marker <= 0xc3 || marker >= 0xe0) { /* nil, false, true, negative fixint */
        value.integer = marker == 0xc3;
    } else if (marker <= 0xc6) { /* bin 8 to 32 */
        value.kind = MSGPACK_BYTES;
        field_size = 1 << (marker - 0xc4);
    } else if (marker == 0xcb) { /* float 64 */
        field_size = 8;
    } else if (marker >= 0xcc && marker <= 0xd3) { /* uint and int 8 to 64 */
        field_size = 1 << (marker & 3);
    } else if (marker >= 0xd9 && marker <= 0xdb) { /* str 8 to 32 */
        value.kind = MSGPACK_BYTES;
        field_size = 1 << (marker - 0xd9);
    } else if (marker >= 0xdc) { /* array and map 16 and 32 */
        value.kind = marker <= 0xdd ? MSGPACK_ARRAY : MSGPACK_MAP;
        field_size = 2 << (marker & 1);
    } else {
        return invalid;
    }
    if (field_size > end - start) return invalid;
    for (int index = 0; index < field_size; index++) value.integer = value.integer << 8 | *start++;
    if (value.kind != MSGPACK_SCALAR && value.integer > (uint64_t)(end - start)) return invalid;
    value.content = start;
    value.real = (double)value.integer;
    if (marker == 0xcb) memcpy(&value.real, &value.integer, sizeof value.real);
    return value;
}

/* Return the position after `value_count` values and their items, or `end` if one is invalid. */
static inline const uint8_t *msgpack_skip_values(const uint8_t *position, const uint8_t *end,
                                                 uint64_t value_count) {
    for (; value_count > 0; value_count--) {
        msgpack_value value = msgpack_parse_value(position, end);
        if (value.kind == MSGPACK_INVALID) return end;
        position = value.content;
        if (value.kind == MSGPACK_BYTES) position += value.integer;
        if (value.kind == MSGPACK_ARRAY) value_count += value.integer;
        if (value.kind == MSGPACK_MAP) value_count += 2 * value.integer;
    }
    return position;
}

static inline bool msgpack_equals_string(msgpack_value value, const char *text) {
    return value.kind == MSGPACK_BYTES && value.integer == strlen(text) &&
           memcmp(value.content, text, strlen(text)) == 0;
}

/* Return the value of `key` in `map`, or an invalid value whose numbers are 0. */
static inline msgpack_value msgpack_get_field(msgpack_value map, const char *key) {
    const uint8_t *position = map.content;
    for (uint64_t index = 0; map.kind == MSGPACK_MAP && index < map.integer; index++) {
        if (msgpack_equals_string(msgpack_parse_value(position, map.end), key)) {
            return msgpack_parse_value(msgpack_skip_values(position, map.end, 1), map.end);
        }
        position = msgpack_skip_values(position, map.end, 2);
    }
    return (msgpack_value){.kind = MSGPACK_INVALID};
}

/* Each writer returns the position after what it wrote. The caller ensures that there is room. */

/* Start a map or an array of at most 15 items. */
static inline uint8_t *msgpack_write_header(uint8_t *position, msgpack_kind kind, int item_count) {
    *position = (uint8_t)((kind == MSGPACK_MAP ? 0x80 : 0x90) | item_count);
    return position + 1;
}

/* Write a string of at most 255 bytes. */
static inline uint8_t *msgpack_write_string(uint8_t *position, const char *text) {
    size_t length = strlen(text);
    *position++ = 0xd9;
    *position++ = (uint8_t)length;
    return (uint8_t *)memcpy(position, text, length) + length;
}

static inline uint8_t *msgpack_write_uint16(uint8_t *position, uint16_t number) {
    *position++ = 0xcd;
    *position++ = (uint8_t)(number >> 8);
    *position++ = (uint8_t)number;
    return position;
}

/* Write a bin that holds at most 8,191 doubles, in little-endian order. */
static inline uint8_t *msgpack_write_doubles(uint8_t *position, const double *values, int count) {
    *position++ = 0xc5;
    *position++ = (uint8_t)(8 * count >> 8);
    *position++ = (uint8_t)(8 * count);
    for (int index = 0; index < count; index++) {
        uint64_t bits;
        memcpy(&bits, &values[index], sizeof bits);
        for (int shift = 0; shift < 64; shift += 8) *position++ = (uint8_t)(bits >> shift);
    }
    return position;
}

#endif
