/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * How the macros of <tracer/probe.h> expand. Nothing here is for direct use.
 *
 * A site is made of assembler directives and one string literal, its descriptor. It has no static
 * variable, since those are not allowed in C inline functions, and in C++ templates they are shared
 * between shared objects and keep them from being unloaded.
 */
#ifndef TRACER_PROBE_IMPL_H
#define TRACER_PROBE_IMPL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* After either refusal the probes are compiled away, so that it is the only error. */
#if defined(__cplusplus) && __cplusplus < 201703L
#error "<tracer/probe.h> needs C++17 or later: compile with -std=c++17"
#undef TRACER_DISABLE
#define TRACER_DISABLE
#elif defined(__cplusplus)
#define TRACER__CXX
#endif
#if !defined(TRACER_DISABLE) && \
	!((defined(__x86_64__) || defined(__aarch64__)) && defined(__LP64__))
#error "tracer supports 64-bit programs on x86-64 and arm64; build with -DTRACER_DISABLE elsewhere"
#define TRACER_DISABLE
#endif

#define TRACER__HIDDEN __attribute__((__visibility__("hidden")))
#define TRACER__INLINE static inline __attribute__((__always_inline__, __unused__))

#ifdef TRACER__CXX
#define TRACER__CAST(type, value) (::tracer::detail::convert<type>(value))
#define TRACER__ADDRESS(pointer) reinterpret_cast<uintptr_t>(pointer)
#define TRACER__NULL nullptr
extern "C++" {
#include <type_traits>

namespace tracer::detail
{
/* A reference would need a definition of a static const member. */
template <typename To, typename From, std::enable_if_t<!std::is_class_v<From>, int> = 0>
constexpr To convert(From tracer__value)
{
	return To(tracer__value);
}

/* A std::atomic cannot be copied. */
template <typename To, typename From, std::enable_if_t<std::is_class_v<From>, int> = 0>
constexpr To convert(const From &tracer__value)
{
	return To(tracer__value);
}
} // namespace tracer::detail
}
#else
#define TRACER__CAST(type, value) ((type)(value))
#define TRACER__ADDRESS(pointer) ((uintptr_t)(pointer))
#define TRACER__NULL NULL
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A field's value. The USDT's arguments are the first members of an array of these. */
struct tracer__arg {
	uint64_t value;
	uint32_t size;
	int32_t type; /* as in the descriptor, or 'z' for a string that ends at its NUL */
};

TRACER__INLINE struct tracer__arg tracer__u64(uint64_t value)
{
	struct tracer__arg arg = { value, 0, 'u' };

	return arg;
}

TRACER__INLINE struct tracer__arg tracer__i64(int64_t value)
{
	struct tracer__arg arg = { TRACER__CAST(uint64_t, value), 0, 'i' };

	return arg;
}

TRACER__INLINE struct tracer__arg tracer__f64(double value)
{
	struct tracer__arg arg = { 0, 0, 'f' };

	__builtin_memcpy(&arg.value, &value, sizeof(value));
	return arg;
}

TRACER__INLINE struct tracer__arg tracer__data(char type, const void *data, size_t size)
{
	struct tracer__arg arg = { TRACER__ADDRESS(data),
				   TRACER__CAST(uint32_t, size < UINT32_MAX ? size : UINT32_MAX),
				   type };

	return arg;
}

#ifdef TRACER_DISABLE

/* Strict C hides clock_gettime() and CLOCK_MONOTONIC, which is 1. */
int tracer__clock_gettime(int clock, void *time) __asm__("clock_gettime");

TRACER__INLINE uint64_t tracer__monotonic_ns(void)
{
	long now[2] = { 0, 0 };

	tracer__clock_gettime(1, now);
	return TRACER__CAST(uint64_t, now[0]) * 1000000000 + TRACER__CAST(uint64_t, now[1]);
}

#else

struct tracer__site;

/* Added to the address of a scope's end stub, where the scope could be a coroutine's. */
#define TRACER__STUB_MAY_SUSPEND 1
#if defined(__cpp_impl_coroutine) || defined(__cpp_coroutines)
#define TRACER__STUB_FLAGS TRACER__STUB_MAY_SUSPEND
#else
#define TRACER__STUB_FLAGS 0
#endif

extern const volatile uint32_t tracer__armed TRACER__HIDDEN;

/* These four return false or 0 if the process is paused. */
TRACER__HIDDEN bool tracer__emit(const struct tracer__site *site);
TRACER__HIDDEN bool tracer__emit_args(const struct tracer__site *site,
				      const struct tracer__arg *args, size_t nr_args);
TRACER__HIDDEN uint64_t tracer__open_scope(const struct tracer__site *site, uintptr_t stub);
TRACER__HIDDEN uint64_t tracer__open_scope_args(const struct tracer__site *site, uintptr_t stub,
						const struct tracer__arg *args, size_t nr_args);
TRACER__HIDDEN void tracer__close_scope(uint64_t handle, const struct tracer__site *site);
TRACER__HIDDEN void tracer__run_end(uint64_t handle);
TRACER__HIDDEN uint64_t tracer__new_flow(void);
TRACER__HIDDEN uint64_t tracer__new_async(void);
/* These two write the events of a span that has begun, paused or not. The first arg is its id. */
TRACER__HIDDEN void tracer__emit_async(const struct tracer__site *site, uint64_t id);
TRACER__HIDDEN void tracer__emit_async_args(const struct tracer__site *site,
					    const struct tracer__arg *args, size_t nr_args);
TRACER__HIDDEN bool tracer__alloc(const struct tracer__site *site, uint64_t size);
TRACER__HIDDEN bool tracer__alloc_flush(const struct tracer__site *site);

/* The low half of a scope's handle leads from tracer__armed to its end stub. */
TRACER__INLINE uintptr_t tracer__stub_of(uint64_t handle, uintptr_t flags)
{
	return TRACER__ADDRESS(&tracer__armed) - flags +
	       TRACER__CAST(uintptr_t, TRACER__CAST(int32_t, handle));
}

#ifdef __clang__
/* The callee is written in assembly, so it has no type for these to check. */
__attribute__((no_sanitize("cfi-icall", "function")))
#endif
TRACER__INLINE void
tracer__call_stub(uintptr_t address, uint64_t handle)
{
	void (*stub)(uint64_t);

	__builtin_memcpy(&stub, &address, sizeof(address));
	stub(handle);
}

TRACER__INLINE void tracer__leave(const uint64_t *handle)
{
	if (__builtin_expect(*handle != 0, 0))
#ifdef __x86_64__
		tracer__run_end(*handle);
#else
		tracer__call_stub(tracer__stub_of(*handle, TRACER__STUB_FLAGS), *handle);
#endif
}

#endif /* TRACER_DISABLE */

#ifdef __cplusplus
}
#endif

/* clang-format off */

#define TRACER__CAT(a, b) TRACER__CAT_(a, b)
#define TRACER__CAT_(a, b) a##b
#define TRACER__STRING(x) TRACER__STRING_(x)
#define TRACER__STRING_(x) #x

/* These take a name and its fields. A field is (type, name, value). */
#define TRACER__NAME(...) TRACER__NAME_(__VA_ARGS__, _)
#define TRACER__NAME_(name, ...) name
#define TRACER__COUNT(...) \
	TRACER__COUNT_(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, _)
#define TRACER__COUNT_(name, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define TRACER__EACH(op, ...) TRACER__CAT(TRACER__EACH_, TRACER__COUNT(__VA_ARGS__))(op, __VA_ARGS__)
#define TRACER__EACH_0(op, n)
#define TRACER__EACH_1(op, n, f) op f
#define TRACER__EACH_2(op, n, f, ...) op f TRACER__EACH_1(op, n, __VA_ARGS__)
#define TRACER__EACH_3(op, n, f, ...) op f TRACER__EACH_2(op, n, __VA_ARGS__)
#define TRACER__EACH_4(op, n, f, ...) op f TRACER__EACH_3(op, n, __VA_ARGS__)
#define TRACER__EACH_5(op, n, f, ...) op f TRACER__EACH_4(op, n, __VA_ARGS__)
#define TRACER__EACH_6(op, n, f, ...) op f TRACER__EACH_5(op, n, __VA_ARGS__)
#define TRACER__EACH_7(op, n, f, ...) op f TRACER__EACH_6(op, n, __VA_ARGS__)
#define TRACER__EACH_8(op, n, f, ...) op f TRACER__EACH_7(op, n, __VA_ARGS__)
#define TRACER__EACH_9(op, n, f, ...) op f TRACER__EACH_8(op, n, __VA_ARGS__)
#define TRACER__EACH_10(op, n, f, ...) op f TRACER__EACH_9(op, n, __VA_ARGS__)
#define TRACER__EACH_11(op, n, f, ...) op f TRACER__EACH_10(op, n, __VA_ARGS__)
#define TRACER__EACH_12(op, n, f, ...) op f TRACER__EACH_11(op, n, __VA_ARGS__)
#define TRACER__EACH_13(op, n, f, ...) op f TRACER__EACH_12(op, n, __VA_ARGS__)
#define TRACER__EACH_14(op, n, f, ...) op f TRACER__EACH_13(op, n, __VA_ARGS__)
#define TRACER__EACH_15(op, n, f, ...) op f TRACER__EACH_14(op, n, __VA_ARGS__)
#define TRACER__EACH_16(op, n, f, ...) op f TRACER__EACH_15(op, n, __VA_ARGS__)

/* Yields @name, an async span's id as a field, and the fields that follow the next argument. */
#define TRACER__FIELD_AGAIN(type, name, value) , (type, name, value)
#define TRACER__WITH_ID(name, ...) \
	name, ("u", "id", tracer__u64(tracer__id)) TRACER__EACH(TRACER__FIELD_AGAIN, __VA_ARGS__)

#ifdef TRACER_DISABLE

/* The arguments stay in dead code, so that they are checked and do not become unused. */
#define TRACER__FIELD_USE(type, name, value) (void)(value);
#define TRACER__UNUSED(...) do { if (0) { TRACER__EACH(TRACER__FIELD_USE, __VA_ARGS__) } } while (0)
#define TRACER__FIRE(kind, suffix, ...) TRACER__UNUSED(__VA_ARGS__)
#define TRACER__FIRE_END(...) TRACER__UNUSED(__VA_ARGS__)
#define TRACER__SCOPE(begin, end, ...) TRACER__UNUSED(__VA_ARGS__)
#define TRACER__ALLOC(...) TRACER__UNUSED(__VA_ARGS__)
#define TRACER__ALLOC_FLUSH(name) TRACER__UNUSED(name)
#define TRACER__FLOW_BEGIN(...) __extension__({ uint64_t tracer__id = 0; tracer__id; })
#define TRACER__FLOW_END(id, ...) TRACER__UNUSED("", TRACER_U64("", id))
#define TRACER__ASYNC_BEGIN(...) \
	__extension__({ uint64_t tracer__id = 0; TRACER__UNUSED(__VA_ARGS__); tracer__id; })
#define TRACER__ASYNC_END(id, ...) \
	do { if (0) { const uint64_t tracer__id = (id); TRACER__UNUSED(__VA_ARGS__); } } while (0)
#define TRACER__ASYNC_READY(id) TRACER__UNUSED("", TRACER_U64("", id))
#define TRACER__ASYNC_RUN(id) TRACER__ASYNC_READY(id)
#define TRACER__ASYNC_RESUME(id) __extension__({ uint64_t tracer__id = 0; (void)(id); tracer__id; })
#define TRACER__ASYNC_SUSPEND(id) TRACER__ASYNC_READY(id)

#else

#if defined(__x86_64__)
/*
 * Every kernel can trap on the first NOP. Some can turn the second, of 10 bytes, into a call, which
 * is quicker. A 5-byte NOP would be single-stepped by the old ones.
 */
#define TRACER__NOP ".byte 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0\n"
#if defined(__code_model_large__) && !defined(__clang__) /* An address is no immediate there. */
#define TRACER__SYMBOL "X"
#define TRACER__TEXT_OPERAND "%p[text]"
#else
#define TRACER__SYMBOL "i"
#define TRACER__TEXT_OPERAND "%c[text]"
#endif
/* With -masm=intel a register has no '%', and "991b" could be a binary number. */
#define TRACER__USUAL_SYNTAX(text) "{|.att_syntax\n}" text "{|.intel_syntax noprefix\n}"
#define TRACER__REGISTER(name) "{|%%}%[" name "]"
#define TRACER__LOAD(reg, label) "lea " label "(%%rip), " reg "\n"
#define TRACER__SECOND_ARG "%%rsi"
#define TRACER__LANDING_PAD "endbr64\n"
#define TRACER__JUMP "jmp "
#define TRACER__ARG_AT(offset) "-8@" #offset "(" TRACER__REGISTER("args") ")"
#else
#define TRACER__NOP "nop\n"
#define TRACER__SYMBOL "S"
#define TRACER__TEXT_OPERAND "%[text]"
#define TRACER__USUAL_SYNTAX(text) text
#define TRACER__REGISTER(name) "%[" name "]"
#define TRACER__LOAD(reg, label) "adrp " reg ", " label "\nadd " reg ", " reg ", :lo12:" label "\n"
#define TRACER__SECOND_ARG "x1"
#define TRACER__LANDING_PAD "hint 34\n" /* bti c */
#define TRACER__JUMP "b "
#define TRACER__ARG_AT(offset) "-8@[%[args], " #offset "]"
#endif

/* The directives make no code, so they should not count against inlining the function. */
#define TRACER__ASM(text, ...) \
	__asm__ __volatile__ __inline__(TRACER__USUAL_SYNTAX(text) __VA_ARGS__)

/* "?" puts a note or a site in the function's COMDAT group, to be dropped along with it. */
#define TRACER__NOTE(section, owner, type, body) \
	".pushsection " section ",\"?\",\"note\"\n" \
	".balign 4\n" \
	".4byte 993f-992f, 995f-994f, " type "\n" \
	"992: .asciz \"" owner "\"\n" \
	"993: .balign 4\n" \
	"994: " body \
	"995: .balign 4\n" \
	".popsection\n"

/*
 * With --gc-sections, gold drops a dead function and then refuses the notes that point into it. It
 * keeps whatever a section of this name points to, while other linkers collect that section too.
 */
#define TRACER__KEEP_FOR_GOLD \
	".pushsection .gcc_except_table.tracer,\"a?\",\"progbits\"\n" \
	".4byte 990b - .\n" \
	".popsection\n"

/* A USDT, and the note by which the tracer knows what it is. */
#define TRACER__PROBE(name, args, note_type, descriptor) \
	"990: " TRACER__NOP \
	TRACER__KEEP_FOR_GOLD \
	TRACER__NOTE(".note.stapsdt", "stapsdt", "3", \
		     ".8byte 990b, _.stapsdt.base, tracer__armed\n" \
		     ".asciz \"tracer\"\n" name ".byte 0\n" args ".byte 0\n") \
	TRACER__NOTE(".note.tracer.sites", "tracer", note_type, ".8byte 990b, " descriptor "\n") \
	".ifndef _.stapsdt.base\n" \
	".pushsection .stapsdt.base,\"aG\",\"progbits\",.stapsdt.base,comdat\n" \
	".weak _.stapsdt.base\n" \
	".hidden _.stapsdt.base\n" \
	"_.stapsdt.base: .space 1\n" \
	".size _.stapsdt.base, 1\n" \
	".popsection\n" \
	".endif\n" \
	".hidden tracer__armed\n"

/*
 * The USDT is named after the first 36 bytes of the site's name, with '_' for all but letters and
 * digits. They reach the assembler as numbers, because a name may hold '%', quotes or anything else.
 */
#define TRACER__PADDING "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
#if defined(__clang__) || defined(__cplusplus) || defined(__OPTIMIZE__)
#define TRACER__BYTE(s, i) (s[i] & 255)
#else /* This is the one spelling that gcc -O0 folds to a constant. */
#define TRACER__BYTE(s, i) __builtin_strncmp(&s[i], "", 1)
#endif
#define TRACER__BYTES(s, i) \
	"n"(TRACER__BYTE(s, i) | TRACER__BYTE(s, i + 1) << 8 | TRACER__BYTE(s, i + 2) << 16)
#define TRACER__NAME_OPERANDS(s) \
	[n0] TRACER__BYTES(s, 0), [n1] TRACER__BYTES(s, 3), [n2] TRACER__BYTES(s, 6), \
	[n3] TRACER__BYTES(s, 9), [n4] TRACER__BYTES(s, 12), [n5] TRACER__BYTES(s, 15), \
	[n6] TRACER__BYTES(s, 18), [n7] TRACER__BYTES(s, 21), [n8] TRACER__BYTES(s, 24), \
	[n9] TRACER__BYTES(s, 27), [na] TRACER__BYTES(s, 30), [nb] TRACER__BYTES(s, 33)
#define TRACER__SPELL_NAME(suffix) \
	".irp w, %c[n0], %c[n1], %c[n2], %c[n3], %c[n4], %c[n5], %c[n6], %c[n7], %c[n8], %c[n9], " \
		"%c[na], %c[nb]\n" \
	".if \\w\n" \
	".irp s, 0, 8, 16\n" \
	".set .Lc, (\\w >> \\s) & 255\n" \
	".if (.Lc >= 48 && .Lc <= 57) || (.Lc >= 65 && .Lc <= 90) || (.Lc >= 97 && .Lc <= 122)\n" \
	".byte (\\w >> \\s) & 255\n" \
	".elseif .Lc\n" \
	".byte 95\n" \
	".endif\n" \
	".endr\n" \
	".endif\n" \
	".endr\n" \
	".ascii \"" suffix "\"\n"

#define TRACER__SPELL_ARG(index, space, offset) \
	".if %c[count] > " #index "\n.ascii \"" space TRACER__ARG_AT(offset) "\"\n.endif\n"
#define TRACER__SPELL_ARGS \
	TRACER__SPELL_ARG(0, "", 0) TRACER__SPELL_ARG(1, " ", 16) TRACER__SPELL_ARG(2, " ", 32) \
	TRACER__SPELL_ARG(3, " ", 48) TRACER__SPELL_ARG(4, " ", 64) TRACER__SPELL_ARG(5, " ", 80)

/* A struct tracer__site: room for the id, then where the descriptor is. */
#define TRACER__DEFINE_SITE \
	".pushsection tracer_sites,\"aw?\",\"progbits\"\n" \
	".balign 8\n" \
	"991: .8byte 0, " TRACER__TEXT_OPERAND " - .\n" \
	".popsection\n"

#define TRACER__FIELD_TEXT(type, name, value) type name "\0"
#define TRACER__FIELD_STORE(type, name, value) (void)(*tracer__next++ = value),
#define TRACER__TEXT(kind, ...) \
	kind TRACER__NAME(__VA_ARGS__) "\0" __FILE__ "\0" TRACER__STRING(__LINE__) "\0" \
	TRACER__EACH(TRACER__FIELD_TEXT, __VA_ARGS__)

/*
 * Runs the statements @body, for which it declares tracer__here and tracer__args. They are in one
 * full expression with the values, so that a temporary that one points into, as in name().c_str(),
 * outlives them.
 */
#define TRACER__AT_SITE(kind, body, ...) \
	struct tracer__arg tracer__args[TRACER__COUNT(__VA_ARGS__) + 1], *tracer__next = tracer__args; \
	TRACER__EACH(TRACER__FIELD_STORE, __VA_ARGS__) (void)tracer__next, __extension__({ \
		const struct tracer__site *tracer__here; \
		TRACER__ASM(TRACER__DEFINE_SITE TRACER__LOAD(TRACER__REGISTER("site"), "991b"), \
			    : [site] "=r"(tracer__here) \
			    : [text] TRACER__SYMBOL(TRACER__TEXT(kind, __VA_ARGS__))); \
		TRACER__UNWRAP body; \
	})
#define TRACER__UNWRAP(...) __VA_ARGS__

#define TRACER__EMIT(...) \
	(TRACER__COUNT(__VA_ARGS__) ? \
		 tracer__emit_args(tracer__here, tracer__args, TRACER__COUNT(__VA_ARGS__)) : \
		 tracer__emit(tracer__here))

#define TRACER__USDT(kind, suffix, ...) \
	TRACER__ASM(TRACER__PROBE(TRACER__SPELL_NAME(suffix), TRACER__SPELL_ARGS, "2", \
				  TRACER__TEXT_OPERAND), \
		    : \
		    : [text] TRACER__SYMBOL(TRACER__TEXT(kind, __VA_ARGS__)), \
		      [args] "r"(TRACER__COUNT(__VA_ARGS__) ? &tracer__args[0] : TRACER__NULL), \
		      [count] "n"(TRACER__COUNT(__VA_ARGS__)), \
		      TRACER__NAME_OPERANDS((TRACER__NAME(__VA_ARGS__) TRACER__PADDING)) \
		    : "memory")

#define TRACER__ARMED() __builtin_expect(tracer__armed != 0, 0)

/* The USDTs lie inside the span's two events, so that counters read there leave the writes out. */
#define TRACER__FIRE(kind, suffix, ...) \
	do { \
		if (TRACER__ARMED()) { \
			TRACER__AT_SITE(kind, ( \
				if (TRACER__EMIT(__VA_ARGS__)) \
					TRACER__USDT(kind, suffix, __VA_ARGS__) \
			), __VA_ARGS__); \
		} \
	} while (0)

#define TRACER__FIRE_END(...) \
	do { \
		if (TRACER__ARMED()) { \
			TRACER__AT_SITE("b", ( \
				TRACER__USDT("b", "__end", __VA_ARGS__); \
				(void)TRACER__EMIT(__VA_ARGS__) \
			), __VA_ARGS__); \
		} \
	} while (0)

/*
 * A clean-up function is shared by all scopes, but each end needs a USDT of its own. So the end is a
 * few instructions out of line, and the scope's variable holds a handle that leads to them, or 0 if
 * the begin made no event. tracer__run_end() knows these instructions.
 */
#define TRACER__END_STUB(pointer, kind, name) \
	TRACER__ASM(TRACER__DEFINE_SITE \
		    ".pushsection .text.tracer_ends,\"ax?\",\"progbits\"\n" \
		    ".balign 4\n" \
		    "996: " TRACER__LANDING_PAD \
		    TRACER__PROBE(TRACER__SPELL_NAME("__end"), "", "2", TRACER__TEXT_OPERAND) \
		    TRACER__LOAD(TRACER__SECOND_ARG, "991b") \
		    TRACER__JUMP "tracer__close_scope\n" \
		    ".popsection\n" \
		    TRACER__LOAD(TRACER__REGISTER("stub"), "996b+" TRACER__STRING(TRACER__STUB_FLAGS)), \
		    : [stub] "=r"(pointer) \
		    : [text] TRACER__SYMBOL(TRACER__TEXT(kind, name)), \
		      TRACER__NAME_OPERANDS((name TRACER__PADDING)))

#define TRACER__OPEN(...) \
	(TRACER__COUNT(__VA_ARGS__) ? \
		 tracer__open_scope_args(tracer__here, tracer__stub, tracer__args, \
					 TRACER__COUNT(__VA_ARGS__)) : \
		 tracer__open_scope(tracer__here, tracer__stub))

#define TRACER__ENTER(begin, end, ...) \
	__extension__({ \
		uint64_t tracer__handle = 0; \
		if (TRACER__ARMED()) { \
			uintptr_t tracer__stub; \
			TRACER__AT_SITE(begin, ( \
				TRACER__END_STUB(tracer__stub, end, TRACER__NAME(__VA_ARGS__)); \
				tracer__handle = TRACER__OPEN(__VA_ARGS__); \
				if (tracer__handle) \
					TRACER__USDT(begin, "__begin", __VA_ARGS__) \
			), __VA_ARGS__); \
		} \
		tracer__handle; \
	})

#ifdef __cplusplus
#define TRACER__SCOPE(...) \
	const ::tracer::detail::open_scope TRACER__CAT(tracer__scope, __COUNTER__){ TRACER__ENTER(__VA_ARGS__) }
#else
/*
 * gcc lets a goto or a case jump past the variable, and then calls whatever it holds, traced or
 * not. It does refuse a jump past a variably modified type, and its message shows this one's name.
 */
#define TRACER__NO_JUMP_PAST \
	_Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
	typedef char TRACER__CAT(tracer__scope_needs_its_own_braces, __COUNTER__)[((void)0, 1)] \
		__attribute__((__unused__)); \
	_Pragma("GCC diagnostic pop")
#define TRACER__SCOPE(...) \
	TRACER__NO_JUMP_PAST \
	const uint64_t TRACER__CAT(tracer__scope, __COUNTER__) \
		__attribute__((__cleanup__(tracer__leave), __unused__)) = TRACER__ENTER(__VA_ARGS__)
#endif

#define TRACER__FLOW_BEGIN(...) \
	__extension__({ \
		uint64_t tracer__id = 0; \
		if (TRACER__ARMED() && (tracer__id = tracer__new_flow()) != 0) \
			TRACER__FIRE("F", "__send", __VA_ARGS__); \
		tracer__id; \
	})

#define TRACER__FLOW_END(id, ...) \
	do { \
		const uint64_t tracer__id = TRACER__ARMED() ? (id) : 0; \
		if (tracer__id) \
			TRACER__FIRE("f", "__receive", __VA_ARGS__); \
	} while (0)

#define TRACER__EMIT_ASYNC(...) \
	(TRACER__COUNT(__VA_ARGS__) > 1 ? \
		 tracer__emit_async_args(tracer__here, tracer__args, TRACER__COUNT(__VA_ARGS__)) : \
		 tracer__emit_async(tracer__here, tracer__id))

#define TRACER__ASYNC_OPEN(kind, suffix, ...) \
	do { \
		TRACER__AT_SITE(kind, ( \
			TRACER__EMIT_ASYNC(__VA_ARGS__); \
			TRACER__USDT(kind, suffix, __VA_ARGS__) \
		), __VA_ARGS__); \
	} while (0)

#define TRACER__ASYNC_CLOSE(kind, suffix, ...) \
	do { \
		TRACER__AT_SITE(kind, ( \
			TRACER__USDT(kind, suffix, __VA_ARGS__); \
			TRACER__EMIT_ASYNC(__VA_ARGS__) \
		), __VA_ARGS__); \
	} while (0)

#define TRACER__ASYNC_BEGIN(...) \
	__extension__({ \
		uint64_t tracer__id = 0; \
		if (TRACER__ARMED() && (tracer__id = tracer__new_async()) != 0) \
			TRACER__ASYNC_OPEN("Y", "__begin", __VA_ARGS__); \
		tracer__id; \
	})

#define TRACER__ASYNC_END(id, ...) \
	do { \
		const uint64_t tracer__id = TRACER__ARMED() ? (id) : 0; \
		if (tracer__id) \
			TRACER__ASYNC_CLOSE("y", "__end", __VA_ARGS__); \
	} while (0)

#define TRACER__ASYNC_READY(id) \
	do { \
		const uint64_t tracer__id = TRACER__ARMED() ? (id) : 0; \
		if (tracer__id) \
			TRACER__ASYNC_OPEN("W", "async_ready", TRACER__WITH_ID("", _)); \
	} while (0)

/* Yields what the suspend takes: the id, or 0 if this made no event. */
#define TRACER__ASYNC_RESUME(id) \
	__extension__({ \
		const uint64_t tracer__id = TRACER__ARMED() ? (id) : 0; \
		if (tracer__id) \
			TRACER__ASYNC_OPEN("R", "async_run", TRACER__WITH_ID("", _)); \
		tracer__id; \
	})

#define TRACER__ASYNC_SUSPEND(id) \
	do { \
		const uint64_t tracer__id = (id); \
		if (__builtin_expect(tracer__id != 0, 0)) \
			TRACER__ASYNC_CLOSE("r", "async_suspend", TRACER__WITH_ID("", _)); \
	} while (0)

#ifdef __cplusplus
#define TRACER__ASYNC_RUN(id) \
	const ::tracer::detail::open_run TRACER__CAT(tracer__run, __COUNTER__){ TRACER__ASYNC_RESUME(id) }
#else
#define TRACER__ASYNC_RUN(id) \
	TRACER__NO_JUMP_PAST \
	const uint64_t TRACER__CAT(tracer__run, __COUNTER__) \
		__attribute__((__cleanup__(tracer__suspend), __unused__)) = TRACER__ASYNC_RESUME(id)

TRACER__INLINE void tracer__suspend(const uint64_t *tracer__running)
{
	TRACER__ASYNC_SUSPEND(*tracer__running);
}
#endif

#define TRACER__ALLOC(...) \
	do { \
		if (TRACER__ARMED()) { \
			TRACER__AT_SITE("a", ( \
				if (tracer__alloc(tracer__here, tracer__args[0].value)) \
					TRACER__USDT("a", "__alloc", __VA_ARGS__) \
			), __VA_ARGS__); \
		} \
	} while (0)

#define TRACER__ALLOC_FLUSH(name) \
	do { \
		if (TRACER__ARMED()) { \
			TRACER__AT_SITE("A", ( \
				if (tracer__alloc_flush(tracer__here)) \
					TRACER__USDT("A", "__flush", name) \
			), name); \
		} \
	} while (0)

#endif /* TRACER_DISABLE */

/* clang-format on */

#endif /* TRACER_PROBE_IMPL_H */
