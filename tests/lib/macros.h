/* SPDX-License-Identifier: BSD-2-Clause */
/* What targets/macros.c gives, as trace_text() spells it, however it was built. */
#ifndef LIB_MACROS_H
#define LIB_MACROS_H

#define MACROS_TEXT                                                                          \
	"begin request path='/index.html'\n"                                                 \
	"begin parse\n"                                                                      \
	"end parse\n"                                                                        \
	"begin query sql='select 1' shard=7u\n"                                              \
	"end query sql='select 1' shard=7u rows=42\n"                                        \
	"begin index\n"                                                                      \
	"end index\n"                                                                        \
	"begin gc generation=2\n"                                                            \
	"mark cache-miss\n"                                                                  \
	"end gc generation=2\n"                                                              \
	"counter heap-words -9223372036854775808\n"                                          \
	"send queued\n"                                                                      \
	"receive queued\n"                                                                   \
	"alloc heap count=3 bytes=4130 9-9:1 20-29:1 4096-8191:1\n"                          \
	"event login user='ada' tries=-3 id=18446744073709551615u score=-0.125f part='/in' " \
	"key=00ff7f empty='' missing=null\n"                                                 \
	"event bare\n"                                                                       \
	"end request path='/index.html'\n"

#endif /* LIB_MACROS_H */
