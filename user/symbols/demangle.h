/* SPDX-License-Identifier: BSD-2-Clause */
/* The names that people know for the symbols of C++ and Rust. */
#ifndef SYMBOLS_DEMANGLE_H
#define SYMBOLS_DEMANGLE_H

#define SYMBOL_MAX_BYTES 256

/* Any other symbol is copied. A name that does not fit ends in "...". */
void demangle(const char *symbol, char name[SYMBOL_MAX_BYTES]);
/* Likewise, but a C++ name has no parameters and no return type. */
void demangle_bare(const char *symbol, char name[SYMBOL_MAX_BYTES]);

#endif /* SYMBOLS_DEMANGLE_H */
