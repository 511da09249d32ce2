#include "transforms/huffman.h"

bool huffman_list(const JHUFF_TBL *table, HuffmanCodes *codes) {
    int next = 0;
    codes->count = 0;
    for (int length = 1; table && length <= HUFFMAN_LONGEST; length++) {
        next *= 2;
        // No code may be all ones.
        codes->spare = (1 << length) - 1 - next - table->bits[length];
        if (codes->spare < 0 || codes->count + table->bits[length] > (int)COUNT_OF(codes->at))
            return false;
        for (int i = 0; i < table->bits[length]; i++, codes->count++)
            codes->at[codes->count] = (HuffmanCode){next++, length, table->huffval[codes->count]};
    }
    return table != NULL;
}
