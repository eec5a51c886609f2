// SPDX-License-Identifier: BSD-2-Clause
/* Probes in the places where C++ programs put them. Each event has one field, "is". */
#include <atomic>
#include <utility>

/* Macros that programs have. */
#define unused __attribute__((__unused__))
#define always_inline __attribute__((__always_inline__))

extern "C" {
#include <tracer/probe.h>

inline void in_c_linkage() noexcept
{
	TRACER_EVENT("c-linkage", TRACER_I64("is", 1));
}
}

struct limits {
	static const int never_defined = 2;
	unsigned int bits : 3;
};

/* It spoils its text as it goes, so that a late copy shows. */
struct temporary {
	char text[8] = "alive";

	~temporary()
	{
		*static_cast<volatile char *>(text) = 'X';
	}

	const char *c_str() const
	{
		return text;
	}
};

struct job {
	tracer::flow queued = TRACER_FLOW("member");
};

template <int A, int B> static int sum()
{
	return A + B;
}

int main(int argc, char **)
{
	const std::atomic<int> atomic{ 4 };
	const limits small{ 3 };
	const auto [first, second] = std::pair(5, 6);

	in_c_linkage();
	TRACER_EVENT("static-member", TRACER_I64("is", limits::never_defined));
	TRACER_EVENT("bit-field", TRACER_U64("is", small.bits));
	TRACER_EVENT("atomic", TRACER_I64("is", atomic));
	TRACER_EVENT("binding", TRACER_I64("is", first + second));
	TRACER_EVENT("comma", TRACER_I64("is", (sum<3, 4>())));
	TRACER_EVENT("temporary", TRACER_STR("is", temporary().c_str()));
	if (argc == 1)
		TRACER_BEGIN("ended");
	else
		TRACER_MARK("never");
	TRACER_END("ended", TRACER_STR("is", temporary().c_str()));
	TRACER_EVENT("initialiser", TRACER_I64("is", job().queued.id() != 0));
	[](auto value) { TRACER_SCOPE("lambda", TRACER_I64("is", value)); }(8);
	/* clang-format off */
	TRACER_SCOPE_NAMED(temporary().c_str(),
			   5);
	/* clang-format on */
	TRACER_ANNOTATE(TRACER_I64("is", 9));
}
