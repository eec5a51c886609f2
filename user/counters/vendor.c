// SPDX-License-Identifier: BSD-2-Clause
/*
 * libpfm4 is loaded only for a name that is not perf's: its tables take milliseconds to relocate.
 */
#include "counters/vendor.h"

#if __has_include(<perfmon/pfmlib_perf_event.h>)

#include <dlfcn.h>
#include <perfmon/pfmlib_perf_event.h>
#include <sys/auxv.h>

/* Weak, so that a static binary does not pull in a loader that it cannot rely on. */
#pragma weak dlopen
#pragma weak dlsym

bool vendor_counter_find(const char *name, struct perf_event_attr *attr)
{
	pfm_perf_encode_arg_t arg = { .attr = attr, .size = sizeof(arg) };
	typeof(pfm_get_os_event_encoding) *encode;
	typeof(pfm_initialize) *initialize;
	void *library;

	if (!getauxval(AT_BASE) || !dlopen)
		return false;
	/* It stays loaded: its state is the process's, and the caller may be using it too. */
	library = dlopen("libpfm.so.4", RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return false;
	initialize = dlsym(library, "pfm_initialize");
	encode = dlsym(library, "pfm_get_os_event_encoding");
	return initialize && encode && initialize() == PFM_SUCCESS &&
	       encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &arg) == PFM_SUCCESS;
}

#else

bool vendor_counter_find(const char *name, struct perf_event_attr *attr)
{
	(void)name;
	(void)attr;
	return false;
}

#endif
