// SPDX-License-Identifier: BSD-2-Clause
/* Scenarios for what the producer adds for C++. */
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include <tracer/probe.h>

#include "target.h"

static void throws()
{
	TRACER_SCOPE("thrower");
	throw std::runtime_error("out");
}

static void scopes(char **args)
{
	ready();
	TRACER_PARENT_SCOPE("catcher");
	try {
		throws();
	} catch (const std::runtime_error &) {
		TRACER_MARK("caught");
	}
}

/* One flow is moved about and ended on another thread, and one ends with its object. */
static void flows(char **args)
{
	std::vector<tracer::flow> queue;

	ready();
	tracer::flow flow = TRACER_FLOW("moved");
	queue.push_back(std::move(flow));
	queue.reserve(100);
	std::thread([item = std::move(queue[0])]() mutable {
		TRACER_MARK("arrived");
		item.end();
		item.end();
	}).join();
	tracer::flow dropped("dropped");
}

/* Three polls of a callable that can only be moved, the second on another thread. */
static void polled(char **args)
{
	ready();
	auto task = TRACER_POLLED(
		"task", [total = std::make_unique<int>(0)](int step) { return *total += step; });

	must(task(1) == 1);
	std::thread([&] { must(task(10) == 11); }).join();
	must(task(100) == 111);
}

int main(int argc, char **argv)
{
	static const scenario scenarios[] = {
		{ "scopes", scopes },
		{ "flows", flows },
		{ "polled", polled },
		{},
	};

	return run_scenario(argv, scenarios);
}
