// SPDX-License-Identifier: BSD-2-Clause
/* A tracer::async_span across each kind of co_await. */
#include <coroutine>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include <tracer/probe.h>

#include "targets/target.h"

struct task {
	struct promise_type {
		task get_return_object()
		{
			return {};
		}
		std::suspend_never initial_suspend()
		{
			return {};
		}
		std::suspend_never final_suspend() noexcept
		{
			return {};
		}
		void return_void()
		{
		}
		void unhandled_exception()
		{
			abort();
		}
	};
};

static std::deque<std::coroutine_handle<>> queue;

struct queued : std::suspend_always {
	void await_suspend(std::coroutine_handle<> handle)
	{
		queue.push_back(handle);
	}
	std::unique_ptr<int> await_resume()
	{
		return std::make_unique<int>(7);
	}
};

struct by_member {
	queued operator co_await() &&
	{
		return {};
	}
};

struct by_function {
};

static queued operator co_await(by_function)
{
	return {};
}

/* The coroutine has gone on, and perhaps ended, before this returns. */
struct on_another_thread : std::suspend_always {
	void await_suspend(std::coroutine_handle<> handle)
	{
		std::thread(handle).join();
	}
};

struct declining : std::suspend_always {
	bool await_suspend(std::coroutine_handle<>)
	{
		return false;
	}
};

struct throwing : std::suspend_always {
	void await_suspend(std::coroutine_handle<>)
	{
		throw 1;
	}
};

static task query(tracer::async_span span)
{
	span.run();
	co_await span.wait_for(by_function{});
}

static task request(int number)
{
	auto span = TRACER_ASYNC("request", TRACER_I64("number", number),
				 TRACER_STR("text", std::to_string(number).c_str()));
	queued named;

	span.run();
	query(TRACER_ASYNC("query"));
	co_await span.wait_for(std::suspend_never{});
	const auto first = co_await span.wait_for(named);
	const auto second = co_await span.wait_for(by_member{});
	co_await span.wait_for(declining{});
	try {
		co_await span.wait_for(throwing{});
	} catch (int) {
		TRACER_SCOPE("caught");
	}
	co_await span.wait_for(on_another_thread{});
	TRACER_ANNOTATE(TRACER_I64("sum", *first + *second));
	if (number)
		TRACER_ASYNC_END("request", span.release(), TRACER_I64("status", 200));
}

int main()
{
	tracer::async_span moved = TRACER_ASYNC("replaced");

	moved = TRACER_ASYNC("moved");
	request(0);
	request(1);
	for (; !queue.empty(); queue.pop_front())
		queue.front().resume();
	query(std::move(moved));
	must(!moved.id()); /* NOLINT(bugprone-use-after-move): that is what is checked */
	queue.front().destroy();
	TRACER_SCOPE("after");
}
