/* SPDX-License-Identifier: BSD-2-Clause */
/* Signals. The handlers only take notes, which the loop that traces reads between polls. */
#ifndef CLI_LIVE_SIGNALS_H
#define CLI_LIVE_SIGNALS_H

#include <stdbool.h>

/* What arrived since the last signals_take(). */
struct signal_notes {
	int stop;	    /* SIGINT, SIGTERM, SIGHUP or SIGQUIT, or else 0 */
	bool from_terminal; /* @stop went to the whole foreground process group */
	bool suspend;	    /* SIGTSTP */
	bool resumed;	    /* SIGCONT */
	bool resized;	    /* SIGWINCH */
	bool user;	    /* SIGUSR1 */
	bool hangup;	    /* SIGHUP, after signals_catch_hangup() */
};

/* Makes a closed pipe and a file size limit into errors of write(2). */
void signals_survive_failed_writes(void);
/*
 * Starts to take notes. A request to stop that comes over a second after the first one ends the
 * process at once, unless signals_take() was called in between: it is stuck, in a write say.
 */
void signals_catch(void);
/* From then on SIGHUP is no request to stop, and is noted even under nohup(1). */
void signals_catch_hangup(void);
struct signal_notes signals_take(void);
/* Stops the process as Ctrl-Z would have, and returns when it is continued. */
void signals_suspend(void);
/* In a child: puts back what the tracer itself was started with. */
void signals_restore(void);
/* Has a signal that kills us make this async-signal-safe call first. NULL takes that back. */
void signals_before_dying(void (*call)(const void *ctx), const void *ctx);

#endif /* CLI_LIVE_SIGNALS_H */
