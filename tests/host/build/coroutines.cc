// SPDX-License-Identifier: BSD-2-Clause
/* Two coroutines whose scopes stay open across co_await, and scopes that an exception ends. */
#include <coroutine>
#include <cstring>
#include <thread>

#include <tracer/probe.h>

namespace
{

struct task {
	struct promise_type {
		task get_return_object()
		{
			return { std::coroutine_handle<promise_type>::from_promise(*this) };
		}

		std::suspend_always initial_suspend()
		{
			return {};
		}

		std::suspend_always final_suspend() noexcept
		{
			return {};
		}

		void unhandled_exception()
		{
		}
	};

	std::coroutine_handle<> handle;
};

/* These take one turn to begin a span, and one to end it. */
task serve(int id)
{
	for (;; co_await std::suspend_always{}) {
		TRACER_SCOPE("request", TRACER_I64("id", id));

		co_await std::suspend_always{};
		TRACER_ANNOTATE(TRACER_I64("late", id));
	}
}

task serve_elsewhere(int id)
{
	for (;; co_await std::suspend_always{}) {
		TRACER_SCOPE("request", TRACER_I64("id", id));

		co_await std::suspend_always{};
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void throw_from(int depth)
{
	TRACER_SCOPE("level", TRACER_I64("id", depth));

	if (!depth)
		throw depth;
	throw_from(depth - 1);
}

task healthy(int id)
{
	for (;; co_await std::suspend_always{}) {
		TRACER_SCOPE("request", TRACER_I64("id", id));

		try {
			throw_from(1);
		} catch (int) {
			TRACER_ANNOTATE(TRACER_I64("late", id));
		}
	}
}

} // namespace

/* coroutines same|different|healthy TURNS: '0' and '1', or 'a' and 'b' on a new thread. */
int main(int, char **argv)
{
	auto *first = std::strcmp(argv[1], "healthy") ? serve : healthy;
	const task tasks[] = { first(0),
			       std::strcmp(argv[1], "different") ? first(1) : serve_elsewhere(1) };

	for (const char *turn = argv[2]; *turn; turn++)
		if (*turn >= 'a')
			std::thread(tasks[*turn - 'a'].handle).join();
		else
			tasks[*turn - '0'].handle.resume();
	for (const task &each : tasks)
		each.handle.destroy();
}
