// SPDX-License-Identifier: BSD-2-Clause
/*
 * libpfm4 is loaded only for a name that is not perf's: its tables take milliseconds to relocate.
 */
#include "counters/vendor.h"

#if __has_include(<perfmon/pfmlib_perf_event.h>)

#include <perfmon/pfmlib_perf_event.h>
#include <sys/auxv.h>

#include "base/library.h"

bool vendor_counter_find(const char *name, struct perf_event_attr *attr)
{
	static const char *const names[] = { "pfm_initialize", "pfm_get_os_event_encoding", NULL };
	const struct library library = { "libpfm.so.4", "a vendor's counter", "libpfm4", names };
	pfm_perf_encode_arg_t arg = { .attr = attr, .size = sizeof(arg) };
	struct {
		typeof(pfm_initialize) *initialize;
		typeof(pfm_get_os_event_encoding) *encode;
	} lib;

	/* A static binary cannot rely on its loader. */
	return getauxval(AT_BASE) && !library_load(&library, &lib, NULL) &&
	       lib.initialize() == PFM_SUCCESS &&
	       lib.encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &arg) == PFM_SUCCESS;
}

#else

bool vendor_counter_find(const char *name, struct perf_event_attr *attr)
{
	(void)name;
	(void)attr;
	return false;
}

#endif
