/* SPDX-License-Identifier: BSD-2-Clause */
/* What <tracer/probe.h>, which includes this, adds for C++: flows as objects, and polled work. */
#ifndef TRACER_PROBE_HPP
#define TRACER_PROBE_HPP

#include <tracer/probe.h>

/** Begins a flow, and yields a tracer::flow that ends it. */
#define TRACER_FLOW(name)                                          \
	::tracer::flow([]() { return TRACER_FLOW_BEGIN(name); }(), \
		       [](uint64_t tracer__flow) { TRACER_FLOW_END(name, tracer__flow); })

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
struct scope {
	explicit scope(tracer__end_fn stub) noexcept : end(stub)
	{
	}

	scope(const scope &) = delete;
	scope &operator=(const scope &) = delete;

	__attribute__((__always_inline__)) ~scope()
	{
		tracer__leave(&end);
	}

	tracer__end_fn end;
};
#endif

template <typename T, typename = void> struct has_done : std::false_type {
};

template <typename T>
struct has_done<T, std::void_t<decltype(bool(std::declval<T &>().done()))>> : std::true_type {
};

} // namespace detail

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
