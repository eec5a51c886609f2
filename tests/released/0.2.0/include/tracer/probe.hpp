/* SPDX-License-Identifier: BSD-2-Clause */
/* What <tracer/probe.h>, which includes this, adds for C++: spans and flows as objects. */
#ifndef TRACER_PROBE_HPP
#define TRACER_PROBE_HPP

#include <tracer/probe.h>

/** Begins a flow, and yields a tracer::flow that ends it. */
#define TRACER_FLOW(name)                                          \
	::tracer::flow([]() { return TRACER_FLOW_BEGIN(name); }(), \
		       [](uint64_t tracer__flow) { TRACER_FLOW_END(name, tracer__flow); })

/** Begins an async span, and yields a tracer::async_span that ends it. It takes fields too. */
#define TRACER_ASYNC(...)                                                                       \
	::tracer::async_span([&]() { return TRACER_ASYNC_BEGIN(__VA_ARGS__); }(),               \
			     [](uint64_t tracer__span) {                                        \
				     TRACER_ASYNC_END(TRACER__NAME(__VA_ARGS__), tracer__span); \
			     })

/**
 * Wraps a callable that is called again and again, perhaps on different threads, such as a future's
 * poll function or a std::coroutine_handle. Each call is a span, and a flow of the same name leads
 * from it to the next call, unless the callable has a done() that says there will be none.
 */
#define TRACER_POLLED(name, ...)                            \
	::tracer::polled(                                   \
		__VA_ARGS__,                                \
		[](auto &&tracer__body) -> decltype(auto) { \
			TRACER_SCOPE(name);                 \
			return tracer__body();              \
		},                                          \
		[]() { return TRACER_FLOW(name); })

extern "C++" {

#include <type_traits>
#include <utility>

namespace tracer
{

/** A flow that travels with its work: move it into the queue's item, and end it on arrival. */
class flow
{
public:
	flow() noexcept = default;

	/** Begins a flow whose name, which must outlive it, is known only at run time. */
	explicit flow(const char *name) noexcept : name_(name)
	{
		id_ = TRACER__FLOW_BEGIN("", TRACER_U64("id", tracer__id),
					 TRACER_STR("name", name));
	}

	/** For TRACER_FLOW(). */
	flow(uint64_t flow_id, void (*end_site)(uint64_t)) noexcept
		: id_(flow_id), end_site_(end_site)
	{
	}

	flow(flow &&other) noexcept
		: id_(std::exchange(other.id_, 0)), end_site_(other.end_site_), name_(other.name_)
	{
	}

	flow &operator=(flow &&other) noexcept
	{
		if (this != &other) {
			end();
			id_ = std::exchange(other.id_, 0);
			end_site_ = other.end_site_;
			name_ = other.name_;
		}
		return *this;
	}

	flow(const flow &) = delete;
	flow &operator=(const flow &) = delete;

	~flow()
	{
		end();
	}

	/** Ends the flow in the calling thread. Later calls do nothing. */
	void end() noexcept
	{
		const uint64_t ending = release();

		if (ending && end_site_)
			end_site_(ending);
		else if (ending)
			TRACER__FLOW_END(ending, "", TRACER_U64("id", tracer__id),
					 TRACER_STR("name", name_));
	}

	/** Gives the id up, for TRACER_FLOW_END() or to leave the flow without an end. */
	uint64_t release() noexcept
	{
		return std::exchange(id_, 0);
	}

	/** 0 if the flow has ended, or if nobody was tracing when it began. */
	uint64_t id() const noexcept
	{
		return id_;
	}

private:
	uint64_t id_ = 0;
	void (*end_site_)(uint64_t) = nullptr;
	const char *name_ = nullptr;
};

namespace detail
{

#ifndef TRACER_DISABLE
struct open_scope {
	explicit open_scope(uint64_t opened) noexcept : handle(opened)
	{
	}

	open_scope(const open_scope &) = delete;
	open_scope &operator=(const open_scope &) = delete;

	__attribute__((__always_inline__)) ~open_scope()
	{
		tracer__leave(&handle);
	}

	uint64_t handle;
};

struct open_run {
	explicit open_run(uint64_t resumed) noexcept : running(resumed)
	{
	}

	open_run(const open_run &) = delete;
	open_run &operator=(const open_run &) = delete;

	__attribute__((__always_inline__)) ~open_run()
	{
		TRACER__ASYNC_SUSPEND(running);
	}

	uint64_t running;
};
#endif

template <typename Awaitable> class suspending;

template <typename T, typename = void> struct has_done : std::false_type {
};

template <typename T>
struct has_done<T, std::void_t<decltype(bool(std::declval<T &>().done()))>> : std::true_type {
};

} // namespace detail

/**
 * An async span that travels with its work, in a coroutine's frame or a queue's item. It starts out
 * waiting. While it runs it belongs to that thread; otherwise it may be moved to any.
 *
 *	auto span = TRACER_ASYNC("request");
 *	span.run();
 *	auto bytes = co_await span.wait_for(socket.read());
 */
class async_span
{
public:
	async_span() noexcept = default;

	/** For TRACER_ASYNC(). */
	async_span(uint64_t span_id, void (*end_site)(uint64_t)) noexcept
		: id_(span_id), end_site_(end_site)
	{
	}

	async_span(async_span &&other) noexcept
		: id_(std::exchange(other.id_, 0)), running_(std::exchange(other.running_, 0)),
		  end_site_(other.end_site_)
	{
	}

	async_span &operator=(async_span &&other) noexcept
	{
		if (this != &other) {
			end();
			id_ = std::exchange(other.id_, 0);
			running_ = std::exchange(other.running_, 0);
			end_site_ = other.end_site_;
		}
		return *this;
	}

	async_span(const async_span &) = delete;
	async_span &operator=(const async_span &) = delete;

	~async_span()
	{
		end();
	}

	/** The calling thread works for it from now on, unless it does already. */
	void run() noexcept
	{
		if (!running_)
			running_ = TRACER__ASYNC_RESUME(id_);
	}

	/** Ends the run, if there is one. */
	void suspend() noexcept
	{
		const uint64_t stopping = std::exchange(running_, 0);

		TRACER__ASYNC_SUSPEND(stopping);
	}

	/** As TRACER_ASYNC_READY(). */
	void ready() const noexcept
	{
		TRACER_ASYNC_READY(id_);
	}

	/**
	 * For co_await, in the same expression. The span is suspended if the coroutine is, and then
	 * runs on whichever thread resumes that.
	 */
	template <typename Awaitable> detail::suspending<Awaitable> wait_for(Awaitable &&awaitable)
	{
		return { *this, std::forward<Awaitable>(awaitable) };
	}

	/** Ends the span, and its run. Later calls do nothing. */
	void end() noexcept
	{
		if (id_)
			end_site_(release());
		suspend();
	}

	/** Gives the id up, for TRACER_ASYNC_END() with fields. */
	uint64_t release() noexcept
	{
		return std::exchange(id_, 0);
	}

	/** 0 if the span has ended, or if nobody was tracing when it began. */
	uint64_t id() const noexcept
	{
		return id_;
	}

private:
	uint64_t id_ = 0;
	uint64_t running_ = 0;
	void (*end_site_)(uint64_t) = nullptr;
};

#if defined(__cpp_impl_coroutine) || defined(__cpp_coroutines)
namespace detail
{

/* What co_await would make of it: the first of these that is valid. */
template <typename T>
auto awaiter_of(T &&awaitable, int, int) -> decltype(std::forward<T>(awaitable).operator co_await())
{
	return std::forward<T>(awaitable).operator co_await();
}

template <typename T>
auto awaiter_of(T &&awaitable, int, long) -> decltype(operator co_await(std::forward<T>(awaitable)))
{
	return operator co_await(std::forward<T>(awaitable));
}

template <typename T> T &awaiter_of(T &&awaitable, long, long)
{
	return awaitable;
}

template <typename Awaitable> class suspending
{
public:
	suspending(async_span &span, Awaitable &&awaitable)
		: span_(span), awaiter_(awaiter_of(std::forward<Awaitable>(awaitable), 0, 0))
	{
	}

	suspending(const suspending &) = delete;
	suspending &operator=(const suspending &) = delete;

	/* If await_suspend() throws, the coroutine goes on without await_resume(). */
	~suspending()
	{
		if (suspended_)
			span_.run();
	}

	bool await_ready()
	{
		return awaiter_.await_ready();
	}

	/* Once the awaiter has the handle, another thread may resume or destroy the coroutine. */
	template <typename Handle> auto await_suspend(Handle handle)
	{
		suspended_ = true;
		span_.suspend();
		return awaiter_.await_suspend(handle);
	}

	decltype(auto) await_resume()
	{
		suspended_ = false;
		span_.run();
		return awaiter_.await_resume();
	}

private:
	async_span &span_;
	decltype(awaiter_of(std::declval<Awaitable>(), 0, 0)) awaiter_;
	bool suspended_ = false;
};

} // namespace detail
#endif

/** What TRACER_POLLED() yields. It can be moved, and called like the callable that it holds. */
template <typename Callable, typename InSpan> class polled
{
public:
	polled(Callable wrapped, InSpan in_span, flow (*begin_flow)())
		: callable_(std::move(wrapped)), in_span_(in_span), begin_flow_(begin_flow)
	{
	}

	polled(polled &&) noexcept(std::is_nothrow_move_constructible_v<Callable>) = default;

	/* No call follows the last, so its flow has nowhere to arrive. */
	~polled()
	{
		waiting_.release();
	}

	template <typename... Args> decltype(auto) operator()(Args &&...args)
	{
		return in_span_([&]() -> decltype(auto) {
			const link to_next{ *this };

			waiting_.end();
			return callable_(std::forward<Args>(args)...);
		});
	}

	Callable &callable() noexcept
	{
		return callable_;
	}

private:
	/* Begins the flow to the next call, however this one is left. */
	struct link {
		polled &self;

		~link()
		{
			if constexpr (detail::has_done<Callable>::value)
				if (self.callable_.done())
					return;
			self.waiting_ = self.begin_flow_();
		}
	};

	Callable callable_;
	InSpan in_span_;
	flow (*begin_flow_)();
	flow waiting_;
};

template <typename Callable, typename InSpan, typename BeginFlow>
polled(Callable, InSpan, BeginFlow) -> polled<Callable, InSpan>;

} // namespace tracer
}

#endif /* TRACER_PROBE_HPP */
