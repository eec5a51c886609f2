// SPDX-License-Identifier: BSD-2-Clause
/* Signal handlers, and the only global state of the command. */
#include "cli/live/signals.h"

#include <signal.h>
#include <unistd.h>

#include "base/util.h"

#define STUCK_NS NS_PER_S

static const int stop_signals[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
static const int other_signals[] = { SIGTSTP, SIGCONT, SIGWINCH, SIGUSR1, SIGCHLD };
static const int fatal_signals[] = { SIGABRT, SIGALRM, SIGBUS,	SIGFPE,	 SIGILL,
				     SIGSEGV, SIGSYS,  SIGTRAP, SIGUSR2, SIGXCPU };

static struct {
	uint64_t pending; /* a bit for each signal; bit 0 says that a stop came from the terminal */
	uint64_t stop_ns; /* when the stop that is pending came */
	uint64_t changed; /* the signals whose handling we changed */
	uint64_t ignored; /* those of them that we were started ignoring */
	uint64_t blocked; /* and blocking */
	bool hangup_goes_on;
	void (*last_words)(const void *ctx);
	const void *last_words_ctx;
	pid_t last_words_pid; /* a fork of ours has none */
} state;

static uint64_t bit(int number)
{
	return 1ULL << number;
}

static void mask_signal(int how, int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(how, &set, NULL);
}

static void set_action(int number, const struct sigaction *action)
{
	struct sigaction old;
	sigset_t mask;

	sigaction(number, action, &old);
	if (state.changed & bit(number))
		return;
	state.changed |= bit(number);
	if (old.sa_handler == SIG_IGN)
		state.ignored |= bit(number);
	if (!sigprocmask(SIG_BLOCK, NULL, &mask) && sigismember(&mask, number)) {
		state.blocked |= bit(number);
		mask_signal(SIG_UNBLOCK, number);
	}
}

static void restore(int number)
{
	if (state.blocked & bit(number))
		mask_signal(SIG_BLOCK, number);
	if (state.changed & bit(number))
		signal(number, state.ignored & bit(number) ? SIG_IGN : SIG_DFL);
}

static void on_signal(int number)
{
	__atomic_or_fetch(&state.pending, bit(number), __ATOMIC_RELAXED);
}

static void die_of(int number)
{
	if (__atomic_load_n(&state.last_words_pid, __ATOMIC_ACQUIRE) == getpid())
		state.last_words(state.last_words_ctx);
	signal(number, SIG_DFL);
	raise(number);
}

static void on_stop(int number, siginfo_t *info, void *context)
{
	uint64_t now_ns = monotonic_ns(), first_ns = 0;

	(void)context;
	if (!__atomic_compare_exchange_n(&state.stop_ns, &first_ns, now_ns, false, __ATOMIC_RELAXED,
					 __ATOMIC_RELAXED) &&
	    now_ns - first_ns > STUCK_NS)
		die_of(number);
	/* A hang-up goes to the session's leader alone. */
	__atomic_or_fetch(&state.pending,
			  bit(number) | (info->si_code == SI_KERNEL && number != SIGHUP),
			  __ATOMIC_RELAXED);
}

void signals_survive_failed_writes(void)
{
	set_action(SIGPIPE, &(struct sigaction){ .sa_handler = SIG_IGN });
	set_action(SIGXFSZ, &(struct sigaction){ .sa_handler = SIG_IGN });
}

void signals_catch(void)
{
	/* poll(2) and epoll_wait(2) return early even with SA_RESTART. */
	const struct sigaction stop = { .sa_sigaction = on_stop,
					.sa_flags = SA_SIGINFO | SA_RESTART };
	const struct sigaction other = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		set_action(stop_signals[i], &stop);
	for (size_t i = 0; i < ARRAY_SIZE(other_signals); i++)
		set_action(other_signals[i], &other);
	/* nohup(1) is honoured. A script's "&" ignores SIGINT too, but its kill -INT is meant. */
	if (state.ignored & bit(SIGHUP))
		restore(SIGHUP);
}

void signals_catch_hangup(void)
{
	state.hangup_goes_on = true;
	mask_signal(SIG_UNBLOCK, SIGHUP);
	set_action(SIGHUP, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_RESTART });
}

void signals_before_dying(void (*call)(const void *ctx), const void *ctx)
{
	struct sigaction old;

	__atomic_store_n(&state.last_words_pid, 0, __ATOMIC_RELEASE);
	if (!call)
		return;
	state.last_words = call;
	state.last_words_ctx = ctx;
	__atomic_store_n(&state.last_words_pid, getpid(), __ATOMIC_RELEASE);
	/* One that is ignored does not kill, and a sanitizer's handler has more to say. */
	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		if (!sigaction(fatal_signals[i], NULL, &old) && old.sa_handler == SIG_DFL)
			signal(fatal_signals[i], die_of);
}

struct signal_notes signals_take(void)
{
	uint64_t pending = __atomic_exchange_n(&state.pending, 0, __ATOMIC_RELAXED);
	struct signal_notes notes = {
		.from_terminal = pending & 1,
		.suspend = pending & bit(SIGTSTP),
		.resumed = pending & bit(SIGCONT),
		.resized = pending & bit(SIGWINCH),
		.user = pending & bit(SIGUSR1),
		.hangup = state.hangup_goes_on && (pending & bit(SIGHUP)),
	};

	if (notes.hangup)
		pending &= ~bit(SIGHUP);
	__atomic_store_n(&state.stop_ns, 0, __ATOMIC_RELAXED);
	for (size_t i = 0; i < ARRAY_SIZE(stop_signals); i++)
		if (pending & bit(stop_signals[i]))
			notes.stop = stop_signals[i];
	return notes;
}

void signals_suspend(void)
{
	struct sigaction ours;

	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &ours);
	raise(SIGTSTP);
	sigaction(SIGTSTP, &ours, NULL);
}

void signals_restore(void)
{
	for (int number = 1; number < 64; number++)
		restore(number);
}
