// A JPEG's Huffman table, as a list of its codes.
#pragma once

#include <stdio.h>

#include <jpeglib.h>

#include "base/common.h"

enum { HUFFMAN_LONGEST = 16, HUFFMAN_END_OF_BLOCK = 0x00, HUFFMAN_SIXTEEN_ZEROS = 0xF0 };

typedef struct {
    uint16_t bits;
    uint8_t length, symbol;
} HuffmanCode;

typedef struct {
    HuffmanCode at[256]; // shortest first
    int count;
    int spare; // how many more codes of the longest length there is room for
} HuffmanCodes;

// False if the table is missing or its codes do not fit their lengths.
bool huffman_list(const JHUFF_TBL *table, HuffmanCodes *codes);

// The bits of the value that follows a symbol's code.
static inline int huffman_value_length(int symbol) {
    return symbol & 15;
}
