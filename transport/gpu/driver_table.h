// Turns a list of functions into a table that dlsym fills, and calls through it.
#pragma once

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>

#define DECLARE_FUNCTION(name, suffix, result, parameters) result(*name) parameters;

// These two expect a table and a library in scope; the second also sets missing to the first symbol that is not there.
#define RESOLVE_OPTIONAL(name, suffix, result, parameters) table->name = (result(*) parameters)dlsym(library, #name suffix);
#define RESOLVE(name, suffix, result, parameters) \
	RESOLVE_OPTIONAL(name, suffix, result, parameters) \
	if (!table->name && !missing) missing = #name suffix;

// An outcome is a wrapper's last call. It is returned by value, so that polling allocates nothing.
typedef struct {
	const char *call;
	unsigned code;
	uintptr_t value;
} outcome;

static inline bool note(outcome *out, const char *call, unsigned code) {
	out->call = call;
	out->code = code;
	return code == 0;
}

// CALL notes the call in out, and is true if it succeeded.
#define CALL(out, table, name, ...) note(&(out), #name, (table)->name(__VA_ARGS__))
